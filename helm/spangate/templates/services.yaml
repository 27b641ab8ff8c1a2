{{- if not .Values.sidecar.externalHub }}
{{- $single := not .Values.postgresql.existingSecret }}
{{- /* A mesh that is told "grpc" or "http" would try to parse TLS as that. */}}
{{- $plain := not .Values.tls.existingSecret }}
apiVersion: v1
kind: Service
metadata:
  {{- include "spangate.metadata" (list . "") | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "spangate.selectorLabels" . | nindent 4 }}
    app.kubernetes.io/component: {{ $single | ternary "serve" "collector" }}
  ports:
    - {name: otlp-grpc, port: 4317, targetPort: otlp-grpc, appProtocol: {{ $plain | ternary "grpc" "tls" }}}
    - {name: otlp-http, port: 4318, targetPort: otlp-http, appProtocol: {{ $plain | ternary "http" "tls" }}}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "spangate.metadata" (list . "-api") | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "spangate.selectorLabels" . | nindent 4 }}
    app.kubernetes.io/component: {{ $single | ternary "serve" "daemon" }}
  ports:
    - {name: api, port: 4321, targetPort: api, appProtocol: {{ $plain | ternary "grpc" "tls" }}}
{{- if .Values.pagesService.enabled }}
---
# Never of service.type, since this port also has /metrics, which needs no token.
apiVersion: v1
kind: Service
metadata:
  {{- include "spangate.metadata" (list . "-pages") | nindent 2 }}
spec:
  selector:
    {{- include "spangate.selectorLabels" . | nindent 4 }}
    app.kubernetes.io/component: {{ $single | ternary "serve" "daemon" }}
  ports:
    - {name: pages, port: 4320, targetPort: web, appProtocol: {{ $plain | ternary "http" "tls" }}}
{{- end }}
---
# The only Service that is monitored, so that each pod is scraped once, ready or not.
apiVersion: v1
kind: Service
metadata:
  {{- include "spangate.metadata" (list . "-metrics" (dict "app.kubernetes.io/component" "metrics")) | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "spangate.selectorLabels" . | nindent 4 }}
  ports:
    - {name: web, port: 4320, targetPort: web}
{{- end }}
