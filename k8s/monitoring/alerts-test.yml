# promtool test rules alerts-test.yml
rule_files: [alerts.yml]

tests:
  - name: a process is down when none of its replicas answers, or it has none
    interval: 1m
    input_series:
      - {series: 'up{job="devfarm", process="reconciler", pod="a"}', values: 1x20}
      - {series: 'up{job="devfarm", process="reconciler", pod="b"}', values: 0x20}
      - {series: 'up{job="devfarm", process="planning"}', values: 1x20}
      - {series: 'up{job="devfarm", process="execution"}', values: 1x5 0x14}
      - {series: 'up{job="devfarm", process="verification"}', values: 1x5 stale}
      - {series: 'up{job="devfarm", process="optimization"}', values: 1x20}
      - {series: 'up{job="devfarm", process="editor"}', values: 1x20}
    alert_rule_test:
      - {alertname: DevfarmProcessDown, eval_time: 8m}
      - alertname: DevfarmProcessDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, process: execution}
            exp_annotations: {summary: No replica of execution answers.}
          - exp_labels: {severity: critical, process: verification}
            exp_annotations: {summary: No replica of verification answers.}

  - name: one violation is enough, even before the first scrape
    interval: 1m
    input_series:
      - {series: 'devfarm_violations_total{process="execution"}', values: 0x20 1x40}
      - {series: 'devfarm_violations_total{process="editor"}', values: _x21 1x40}
    alert_rule_test:
      - {alertname: DevfarmViolation, eval_time: 19m}
      - alertname: DevfarmViolation
        eval_time: 23m
        exp_alerts:
          - exp_labels: {severity: critical, process: execution}
            exp_annotations: {summary: execution refused a message that would have breached a wall.}
          - exp_labels: {severity: critical, process: editor}
            exp_annotations: {summary: editor refused a message that would have breached a wall.}
      - {alertname: DevfarmViolation, eval_time: 50m}

  - name: the store is down when no reconciler can read it
    interval: 1m
    input_series:
      - {series: 'devfarm_store_up{pod="a"}', values: 0x20}
      - {series: 'devfarm_store_up{pod="b"}', values: 1x10 0x10}
    alert_rule_test:
      - {alertname: DevfarmStoreDown, eval_time: 9m}
      - alertname: DevfarmStoreDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No reconciler can read the database.}

  - name: a run is stuck after an hour without an event
    interval: 1m
    input_series:
      - {series: 'devfarm_queue_age_seconds{state="working"}', values: 0+60x70}
      - {series: 'devfarm_queue_age_seconds{state="waiting"}', values: 90x70}
    alert_rule_test:
      - {alertname: DevfarmRunStuck, eval_time: 59m}
      - alertname: DevfarmRunStuck
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, state: working}
            exp_annotations: {summary: A run has been working for an hour without an event.}

  - name: spend adds up over roles
    interval: 1m
    input_series:
      - {series: 'devfarm_cost_usd_total{role="planning"}', values: 0+0.05x130}
      - {series: 'devfarm_cost_usd_total{role="verification"}', values: 0x65 0+0.05x64}
    alert_rule_test:
      - {alertname: DevfarmSpendHigh, eval_time: 62m}
      - alertname: DevfarmSpendHigh
        eval_time: 130m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Models have cost more than 5 US dollars in an hour.}

  - name: a certificate is named two weeks before it expires
    interval: 1m
    input_series:
      - {series: 'devfarm_certificate_expiry_timestamp_seconds{process="editor"}', values: 1200000x10}
      - {series: 'devfarm_certificate_expiry_timestamp_seconds{process="planning"}', values: 1300000x10}
    alert_rule_test:
      - alertname: DevfarmCertificateExpiring
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, process: editor}
            exp_annotations: {summary: The certificate of editor has under 14 days left.}
