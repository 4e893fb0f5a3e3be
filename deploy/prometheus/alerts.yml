# docs/monitoring.md says what to do about each.
groups:
  - name: heddle
    rules:
      - alert: HeddleNoLeader
        expr: absent(heddle_resourcemanager_leader == 1)
        for: 1m
        labels: {severity: critical}
        annotations: {summary: No ResourceManager is leading}
      - alert: HeddleResourceManagerUnreachable
        expr: max by (peer) (heddle_resourcemanager_raft_peer_reachable) == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: The leader does not hear from a ResourceManager}
      - alert: HeddleResourceManagerNotReady
        expr: max by (instance) (heddle_resourcemanager_ready) == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: A ResourceManager cannot do its job}
      - alert: HeddleResourceManagerImpaired
        expr: max by (peer) (heddle_resourcemanager_raft_peer_impaired) == 1
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "A ResourceManager has no data, cannot store or lags"}
      - alert: HeddleElectionsFrequent
        expr: delta(max(heddle_resourcemanager_raft_term)[10m:1m]) > 5
        labels: {severity: warning}
        annotations: {summary: The leader keeps changing}
      - alert: HeddleNodeLost
        expr: max(heddle_resourcemanager_nodes{state="lost"}) > 0
        labels: {severity: warning}
        annotations: {summary: A node is lost}
      - alert: HeddleNodeUnhealthy
        expr: max by (node) (heddle_node_healthy) == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: A node takes no containers}
      - alert: HeddleLogsNotStored
        expr: sum by (node) (increase(heddle_node_log_upload_failures_total[10m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: A node cannot write to the cluster store}
