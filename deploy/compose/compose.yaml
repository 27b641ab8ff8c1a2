# Spangate, Prometheus and Grafana on one machine. docs/runbook.md says how to start it.
name: spangate

services:
  spangate:
    build: ../..
    command: [serve]
    environment:
      SPANGATE_CONFIG: /etc/spangate/spangate.yaml
      SPANGATE_INGEST_TOKEN: ${SPANGATE_INGEST_TOKEN:?put 16 or more random characters in .env}
      # Opens the pages, which refuse without a token.
      SPANGATE_ADMIN_TOKEN:
      # Each api_key_env of the config, passed on from .env or the shell.
      OPENAI_API_KEY:
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
      - 127.0.0.1:4320:4320
    volumes:
      # The folder, since a mount of the file would not follow an editor that replaces it.
      - ./spangate:/etc/spangate:ro
      - spangate:/var/lib/spangate
    read_only: true
    cap_drop: [ALL]
    # Longer than shutdown_timeout, so that paid calls in flight are booked.
    stop_grace_period: 30s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../../helm/spangate/files/prometheus-rules.yaml:/etc/prometheus/spangate-rules.yaml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.4.11
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?put a password for Grafana in .env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/spangate.json
      # By default each of these calls out.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/spangate.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/spangate.yaml:ro
      - ../../helm/spangate/files/grafana-alerts.yaml:/etc/grafana/provisioning/alerting/spangate.yaml:ro
      - ../../helm/spangate/files/dashboard.json:/etc/grafana/dashboards/spangate.json:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

volumes:
  spangate:
  prometheus:
  grafana:
