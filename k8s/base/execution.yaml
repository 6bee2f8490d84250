apiVersion: v1
kind: ServiceAccount
metadata:
  name: execution
---
apiVersion: v1
kind: Service
metadata:
  name: execution
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/component: execution
  ports:
    - {name: grpc, port: 8443}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: execution
  labels: &labels
    app.kubernetes.io/name: devfarm
    app.kubernetes.io/component: execution
spec:
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: execution
      nodeSelector:
        nvidia.com/gpu.present: "true"
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: devfarm
          args:
            - serve
            - execution
            - --listen=0.0.0.0:8443
            - --health-port=8081
            - --metrics-port=9464
          resources:
            requests: {cpu: 250m, memory: 512Mi, ephemeral-storage: 1Gi}
            limits: {cpu: "2", memory: 6Gi, ephemeral-storage: 30Gi}
      volumes:
        - name: tls
          secret: {secretName: execution-tls, defaultMode: 0440}
