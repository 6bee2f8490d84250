apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: devfarm
  namespace: devfarm
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: devfarm
  jobLabel: app.kubernetes.io/name
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: process
