{{/* The hub's pod template. Takes a list: the root context, and serve, collector or daemon. */}}
{{- define "spangate.pod" -}}
{{- $command := last . }}
{{- $collects := ne $command "daemon" }}
{{- $gates := ne $command "collector" }}
{{- with $root := first . }}
{{- $own := get .Values $command }}
{{- $tokens := include "spangate.tokenSecret" . }}
{{- $scheme := include "spangate.scheme" . | upper }}
{{- $selector := include "spangate.selectorLabels" . | fromYaml | merge (dict "app.kubernetes.io/component" $command) }}
{{- $labels := deepCopy .Values.podLabels }}
{{- /* Azure's webhook passes over a pod without this, whatever its service account says. */}}
{{- if and $gates (hasKey .Values.serviceAccount.annotations "azure.workload.identity/client-id") }}
{{- $_ := set $labels "azure.workload.identity/use" "true" }}
{{- end }}
{{- $annotations := deepCopy .Values.podAnnotations }}
{{- /* The one key of the config that a reload cannot change, so it rolls the pods. */}}
{{- with (.Values.config.limits).request_size }}
{{- $_ := set $annotations "spangate/request-size" (toYaml .) }}
{{- end -}}
metadata:
  labels:
    {{- merge (include "spangate.labels" . | fromYaml) $selector $labels | toYaml | nindent 4 }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: {{ include "spangate.serviceAccountName" . | quote }}
  automountServiceAccountToken: false
  # The links of a Service named spangate would fill the environment with SPANGATE_ variables.
  enableServiceLinks: false
  terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
  securityContext:
    {{- toYaml .Values.podSecurityContext | nindent 4 }}
  {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
  {{- with get $root.Values $key }}
  {{- dict $key . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- if and (ne $command "serve") (not .Values.topologySpreadConstraints) }}
  topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- toYaml $selector | nindent 10 }}
  {{- end }}
  containers:
    # One name in every pod: it becomes a label, and would keep queries from merging replicas.
    - name: spangate
      image: {{ include "spangate.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      args: [{{ $command }}]
      ports:
        - {name: web, containerPort: 4320}
        {{- if $collects }}
        - {name: otlp-grpc, containerPort: 4317}
        - {name: otlp-http, containerPort: 4318}
        {{- end }}
        {{- if $gates }}
        - {name: api, containerPort: 4321}
        {{- end }}
      env:
        # Not an argument, so that a command under `kubectl exec` finds it too.
        - {name: SPANGATE_CONFIG, value: /etc/spangate/config/spangate.yaml}
        - {name: SPANGATE_LISTEN_WEB, value: "{{ .Values.bindAddress }}:4320"}
        {{- include "spangate.secretEnv" (list "SPANGATE_REDACTION_KEY" (include "spangate.keySecret" .) .Values.redactionKey.key) | nindent 8 }}
        {{- if eq $command "serve" }}
        - {name: SPANGATE_DATA_DIR, value: /var/lib/spangate}
        {{- else }}
        {{- include "spangate.secretEnv" (list "SPANGATE_STORE" .Values.postgresql.existingSecret .Values.postgresql.key) | nindent 8 }}
        {{- end }}
        {{- if $collects }}
        - {name: SPANGATE_LISTEN_OTLP_GRPC, value: "{{ .Values.bindAddress }}:4317"}
        - {name: SPANGATE_LISTEN_OTLP_HTTP, value: "{{ .Values.bindAddress }}:4318"}
        {{- include "spangate.secretEnv" (list "SPANGATE_INGEST_TOKEN" $tokens "ingest-token") | nindent 8 }}
        {{- end }}
        {{- if $gates }}
        - {name: SPANGATE_LISTEN_API, value: "{{ .Values.bindAddress }}:4321"}
        {{- include "spangate.secretEnv" (list "SPANGATE_ADMIN_TOKEN" $tokens "admin-token") | nindent 8 }}
        {{- include "spangate.secretEnv" (list "SPANGATE_READ_TOKEN" $tokens "read-token") | nindent 8 }}
              optional: true
        {{- include "spangate.secretEnv" (list "SPANGATE_LABEL_TOKEN" $tokens "label-token") | nindent 8 }}
              optional: true
        {{- range $variable, $from := .Values.providerKeys }}
        {{- include "spangate.secretEnv" (list $variable $from.secret $from.key) | nindent 8 }}
        {{- end }}
        {{- end }}
        {{- with $own.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      # Five minutes, for a migration of the store.
      startupProbe:
        httpGet: {path: /healthz, port: web, scheme: {{ $scheme }}}
        periodSeconds: 2
        timeoutSeconds: 2
        failureThreshold: 150
      livenessProbe:
        httpGet: {path: /healthz, port: web, scheme: {{ $scheme }}}
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: web, scheme: {{ $scheme }}}
        timeoutSeconds: 5
      {{- if ne $command "serve" }}
      # Keeps answering until the Service has stopped sending to this pod.
      lifecycle:
        preStop:
          sleep: {seconds: 5}
      {{- end }}
      resources:
        {{- toYaml $own.resources | nindent 8 }}
      securityContext:
        {{- toYaml .Values.securityContext | nindent 8 }}
      volumeMounts:
        # The whole folder: a file mounted with subPath is never updated.
        - {name: config, mountPath: /etc/spangate/config, readOnly: true}
        {{- if eq $command "serve" }}
        - {name: data, mountPath: /var/lib/spangate}
        {{- end }}
        {{- if .Values.tls.existingSecret }}
        - {name: tls, mountPath: /etc/spangate/tls, readOnly: true}
        {{- end }}
        {{- with .Values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - name: config
      configMap:
        name: {{ include "spangate.fullname" . }}
    {{- if eq $command "serve" }}
    - name: data
      persistentVolumeClaim:
        claimName: {{ .Values.persistence.existingClaim | default (include "spangate.fullname" .) | quote }}
    {{- end }}
    {{- with .Values.tls.existingSecret }}
    - name: tls
      secret:
        secretName: {{ quote . }}
    {{- end }}
    {{- with .Values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
{{- end }}
