{{/*
The collector as a native sidecar. In the pod of a chart that depends on this one:

  initContainers:
    {{- include "spangate.sidecar" .Subcharts.spangate | nindent 8 }}
  volumes:
    {{- include "spangate.sidecarVolumes" .Subcharts.spangate | nindent 8 }}

The application then exports to http://127.0.0.1:4317.
*/}}
{{- define "spangate.sidecar" -}}
{{- $ca := and .Values.tls.existingSecret .Values.tls.caKey -}}
- name: spangate
  image: {{ include "spangate.image" . | quote }}
  imagePullPolicy: {{ .Values.image.pullPolicy }}
  # Starts before the application and stops after it, so its last spans are delivered.
  restartPolicy: Always
  args: [collector, --forward, {{ include "spangate.endpoint" . | quote }}]
  ports:
    - {name: spangate-web, containerPort: 4320}
  env:
    - {name: SPANGATE_CONFIG, value: /etc/spangate/config/spangate.yaml}
    - {name: SPANGATE_DATA_DIR, value: /var/lib/spangate}
    # The spool ends with the pod, so it is sent until it is empty or the grace period is over.
    - {name: SPANGATE_SHUTDOWN_TIMEOUT, value: 1h}
    - {name: SPANGATE_LISTEN_WEB, value: "{{ .Values.bindAddress }}:4320"}
    {{- include "spangate.secretEnv" (list "SPANGATE_REDACTION_KEY" (include "spangate.keySecret" .) .Values.redactionKey.key) | nindent 4 }}
    {{- include "spangate.secretEnv" (list "SPANGATE_TOKEN" (include "spangate.tokenSecret" .) "ingest-token") | nindent 4 }}
    {{- if $ca }}
    - {name: SPANGATE_CA_FILE, value: /etc/spangate/ca/ca.crt}
    {{- end }}
    {{- with .Values.sidecar.extraEnv }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  # No readiness probe: a full spool must not take the application out of service.
  startupProbe:
    httpGet: {path: /healthz, port: spangate-web}
    periodSeconds: 1
    failureThreshold: 60
  livenessProbe:
    httpGet: {path: /healthz, port: spangate-web}
    timeoutSeconds: 5
    failureThreshold: 6
  resources:
    {{- toYaml .Values.sidecar.resources | nindent 4 }}
  securityContext:
    {{- toYaml .Values.securityContext | nindent 4 }}
  volumeMounts:
    - {name: spangate-spool, mountPath: /var/lib/spangate}
    - {name: spangate-config, mountPath: /etc/spangate/config, readOnly: true}
    {{- if $ca }}
    - {name: spangate-ca, mountPath: /etc/spangate/ca, readOnly: true}
    {{- end }}
{{- end }}

{{- define "spangate.sidecarVolumes" -}}
- name: spangate-spool
  # Well above the spool's own limit, since a volume that outgrows this evicts the whole pod.
  emptyDir:
    sizeLimit: {{ mul 2 .Values.sidecar.spoolMiB | add 256 }}Mi
- name: spangate-config
  configMap:
    name: {{ include "spangate.fullname" . }}-sidecar
{{- if and .Values.tls.existingSecret .Values.tls.caKey }}
- name: spangate-ca
  secret:
    secretName: {{ .Values.tls.existingSecret | quote }}
    # Not the hub's private key.
    items:
      - {key: {{ .Values.tls.caKey | quote }}, path: ca.crt}
{{- end }}
{{- end }}
