# For a Prometheus in the namespace `monitoring` that may list the pods in `devfarm`.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: devfarm
    scrape_interval: 15s
    kubernetes_sd_configs:
      - role: pod
        namespaces:
          names: [devfarm]
    relabel_configs:
      - action: keep
        source_labels:
          - __meta_kubernetes_pod_label_app_kubernetes_io_name
          - __meta_kubernetes_pod_container_port_name
        regex: devfarm;metrics
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
        target_label: process
      - source_labels: [__meta_kubernetes_pod_name]
        target_label: pod
