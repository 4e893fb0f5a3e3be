rule_files: [alerts.yml]

# Each alert is tried on a series that must fire it and on one that must not.
tests:
  - interval: 1m
    input_series: [{series: 'heddle_resourcemanager_leader', values: 0x20}]
    alert_rule_test:
      - alertname: HeddleNoLeader
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No ResourceManager is leading}
  - interval: 1m
    input_series: [{series: 'heddle_resourcemanager_leader', values: 1x20}]
    alert_rule_test:
      - alertname: HeddleNoLeader
        eval_time: 15m
        exp_alerts: []
  - interval: 1m
    input_series: [{series: 'heddle_resourcemanager_raft_peer_reachable{peer="rm-2"}', values: 0x20}]
    alert_rule_test:
      - alertname: HeddleResourceManagerUnreachable
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, peer: rm-2}
            exp_annotations: {summary: The leader does not hear from a ResourceManager}
  - interval: 1m
    input_series: [{series: 'heddle_resourcemanager_raft_peer_reachable{peer="rm-2"}', values: 1x20}]
    alert_rule_test:
      - alertname: HeddleResourceManagerUnreachable
        eval_time: 15m
        exp_alerts: []
  - interval: 1m
    input_series: [{series: 'heddle_resourcemanager_ready{instance="beta"}', values: 0x20}]
    alert_rule_test:
      - alertname: HeddleResourceManagerNotReady
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: beta}
            exp_annotations: {summary: A ResourceManager cannot do its job}
  - interval: 1m
    input_series: [{series: 'heddle_resourcemanager_ready{instance="beta"}', values: 1x20}]
    alert_rule_test:
      - alertname: HeddleResourceManagerNotReady
        eval_time: 15m
        exp_alerts: []
  - interval: 1m
    input_series: [{series: 'heddle_resourcemanager_raft_peer_impaired{peer="rm-2"}', values: 1x20}]
    alert_rule_test:
      - alertname: HeddleResourceManagerImpaired
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, peer: rm-2}
            exp_annotations: {summary: "A ResourceManager has no data, cannot store or lags"}
  - interval: 1m
    input_series: [{series: 'heddle_resourcemanager_raft_peer_impaired{peer="rm-2"}', values: 0x20}]
    alert_rule_test:
      - alertname: HeddleResourceManagerImpaired
        eval_time: 15m
        exp_alerts: []
  - interval: 1m
    input_series: [{series: 'heddle_resourcemanager_raft_term', values: 0+2x20}]
    alert_rule_test:
      - alertname: HeddleElectionsFrequent
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The leader keeps changing}
  - interval: 1m
    input_series: [{series: 'heddle_resourcemanager_raft_term', values: 3x20}]
    alert_rule_test:
      - alertname: HeddleElectionsFrequent
        eval_time: 15m
        exp_alerts: []
  - interval: 1m
    input_series: [{series: 'heddle_resourcemanager_nodes{state="lost"}', values: 1x20}]
    alert_rule_test:
      - alertname: HeddleNodeLost
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A node is lost}
  - interval: 1m
    input_series: [{series: 'heddle_resourcemanager_nodes{state="lost"}', values: 0x20}]
    alert_rule_test:
      - alertname: HeddleNodeLost
        eval_time: 15m
        exp_alerts: []
  - interval: 1m
    input_series: [{series: 'heddle_node_healthy{node="node-1"}', values: 0x20}]
    alert_rule_test:
      - alertname: HeddleNodeUnhealthy
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, node: node-1}
            exp_annotations: {summary: A node takes no containers}
  - interval: 1m
    input_series: [{series: 'heddle_node_healthy{node="node-1"}', values: 1x20}]
    alert_rule_test:
      - alertname: HeddleNodeUnhealthy
        eval_time: 15m
        exp_alerts: []
  - interval: 1m
    input_series: [{series: 'heddle_node_log_upload_failures_total{node="node-1"}', values: 0+1x20}]
    alert_rule_test:
      - alertname: HeddleLogsNotStored
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, node: node-1}
            exp_annotations: {summary: A node cannot write to the cluster store}
  - interval: 1m
    input_series: [{series: 'heddle_node_log_upload_failures_total{node="node-1"}', values: 2x20}]
    alert_rule_test:
      - alertname: HeddleLogsNotStored
        eval_time: 15m
        exp_alerts: []
