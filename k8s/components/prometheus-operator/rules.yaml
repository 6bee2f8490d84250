# The groups of monitoring/alerts.yml. A test keeps them equal.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: devfarm
  namespace: devfarm
spec:
  groups:
    - name: devfarm
      rules:
        - record: process:devfarm_replicas:up
          expr: sum by (process) (up{job="devfarm"}) > 0
        - alert: DevfarmProcessDown
          # By name, since a process with no pod has no series at all.
          expr: |
            absent(process:devfarm_replicas:up{process="reconciler"})
            or absent(process:devfarm_replicas:up{process="planning"})
            or absent(process:devfarm_replicas:up{process="execution"})
            or absent(process:devfarm_replicas:up{process="verification"})
            or absent(process:devfarm_replicas:up{process="optimization"})
            or absent(process:devfarm_replicas:up{process="editor"})
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "No replica of {{ $labels.process }} answers."
        - alert: DevfarmViolation
          # The second half catches one that came before the process was first scraped.
          expr: |
            sum by (process) (
              increase(devfarm_violations_total[15m]) > 0
              or (devfarm_violations_total > 0 unless devfarm_violations_total offset 15m)
            )
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.process }} refused a message that would have breached a wall."
        - alert: DevfarmStoreDown
          expr: max(devfarm_store_up) == 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No reconciler can read the database.
        - alert: DevfarmRunStuck
          expr: max by (state) (devfarm_queue_age_seconds) > 3600
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "A run has been {{ $labels.state }} for an hour without an event."
        - alert: DevfarmSpendHigh
          expr: sum(increase(devfarm_cost_usd_total[1h])) > 5
          labels: {severity: warning}
          annotations:
            summary: Models have cost more than 5 US dollars in an hour.
        - alert: DevfarmCertificateExpiring
          expr: min by (process) (devfarm_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "The certificate of {{ $labels.process }} has under 14 days left."
