image:
  # No image is published. Build the Dockerfile, push it, and name it here.
  repository: spangate
  # The chart's appVersion if empty.
  tag: ""
  # sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The contents of spangate.yaml. A change is reloaded without a restart. The chart sets listen, tls,
# store and data_dir.
config: {}

# The variable behind each api_key_env. Only the pods that run gates get these.
#   OPENAI_API_KEY: {secret: openai, key: api-key}
providerKeys: {}

# The key and the tokens are generated once, unless a Secret is named. Name both with Argo CD or
# `helm template`, which cannot read back what was generated. One Secret may serve for both.
redactionKey:
  existingSecret: ""
  key: redaction-key
tokens:
  # With the keys ingest-token and admin-token, and optionally read-token and label-token.
  existingSecret: ""

# A Secret with a postgresql:// URL replaces the single pod with collectors and daemons.
postgresql:
  existingSecret: ""
  key: uri

tls:
  # A kubernetes.io/tls Secret, which turns on TLS for every port.
  existingSecret: ""
  # Its key with the CA that sidecars and Prometheus trust. Empty for a public CA.
  caKey: ca.crt

# The single pod, without PostgreSQL.
serve:
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}
  extraEnv: []
persistence:
  size: 10Gi
  # The cluster's default if empty. SQLite needs a block device, not a network file system.
  storageClass: ""
  existingClaim: ""

# With PostgreSQL.
collector:
  # Without autoscaling.
  replicas: 2
  autoscaling:
    enabled: true
    minReplicas: 2
    maxReplicas: 6
    targetCPUUtilizationPercentage: 80
  podDisruptionBudget: {enabled: true, maxUnavailable: 1}
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 2Gi}
  extraEnv: []
daemon:
  # One daemon at a time runs a gate. The others stand by and serve the API.
  replicas: 2
  podDisruptionBudget: {enabled: true, maxUnavailable: 1}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  extraEnv: []

# For the templates spangate.sidecar and spangate.sidecarVolumes, which a parent chart includes.
sidecar:
  # The OTLP/gRPC URL of a hub in another release. If it is set, this release runs no hub.
  externalHub: ""
  # What may wait on the node's disk while the hub is away.
  spoolMiB: 1024
  resources:
    requests: {cpu: 50m, memory: 96Mi}
    # Above the peak of a crowd of senders with the largest requests, in docs/limits.md.
    limits: {memory: 1536Mi}
  extraEnv: []

service:
  # Of the OTLP and API Services.
  type: ClusterIP
  annotations: {}
# A Service for an Ingress or a single-sign-on proxy in front of the pages. List the host name that
# people use under config.web.hosts. `kubectl port-forward` needs neither.
pagesService:
  enabled: false
# "[::]" in an IPv6 cluster.
bindAddress: 0.0.0.0

networkPolicy:
  enabled: false
  # The peers that may reach each port: by default this namespace. An empty list admits nobody.
  otlpFrom: [{podSelector: {}}]
  apiFrom: [{podSelector: {}}]
  # The pages share this port.
  metricsFrom: [{podSelector: {}}]
  # If there are rules, only they and DNS are let out. Cover PostgreSQL, providers and `forward`.
  egress: []

# These three need the Prometheus operator. Give the labels that your Prometheus selects.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
# Scrapes the sidecars in pods that are labelled spangate-sidecar: "true".
podMonitor:
  enabled: false
  # All namespaces if empty.
  namespaces: []
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# ConfigMaps for the sidecar of Grafana's chart.
grafana:
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
    annotations: {}
  # The alerts of prometheusRule, managed by Grafana. Enable one of the two.
  alerts:
    enabled: false
    labels: {grafana_alert: "1"}
    annotations: {}
  # The Prometheus data source that the alerts query.
  datasourceUid: prometheus
  # Where Grafana looks for them, if not in the release's namespace.
  namespace: ""
# Put before docs/runbook.md in each alert's link: the URL at which your copy of the source is read.
runbookBaseUrl: ""

# The rest applies to every pod of the hub.
nameOverride: ""
fullnameOverride: ""
serviceAccount:
  create: true
  name: ""
  # For a cloud identity in place of a provider's key: see docs/deploying.md.
  annotations: {}
podSecurityContext:
  runAsNonRoot: true
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
# Also the sidecar's, so it must meet `restricted` without the pod's.
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
# Keep it 10 above config.shutdown_timeout, which is 20s by default.
terminationGracePeriodSeconds: 30
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# If empty, collectors and daemons each prefer different nodes.
topologySpreadConstraints: []
extraVolumes: []
extraVolumeMounts: []
