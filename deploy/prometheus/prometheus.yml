# Put your own hosts here, and beside this file:
#   prometheus.pem  a user's credentials
#   authority.crt   the certificates after the first in that file
#   token           what "heddle token --lifetime 2160h" prints for that user
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: heddle-resourcemanager
    scheme: https
    tls_config: &tls
      ca_file: authority.crt
      cert_file: prometheus.pem
      key_file: prometheus.pem
    static_configs:
      - targets: [rm-1:7701, rm-2:7701, rm-3:7701]

  - job_name: heddle-node
    tls_config: *tls
    # Any ResourceManager answers. While it is down, the last answer stands.
    http_sd_configs:
      - url: https://rm-1:7701/prometheus/nodes
        tls_config: *tls
        authorization:
          type: Bearer # Older releases have no default here.
          credentials_file: token
