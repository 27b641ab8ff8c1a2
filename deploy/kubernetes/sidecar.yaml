# An application with Spangate's collector as a native sidecar. Copy the label, the init container,
# the volume and the OTEL_ variables into your own Deployment, and name your images.
#
# It forwards to a release named spangate in the namespace spangate, and reads that release's key
# and ingest token from a Secret in the application's namespace: see docs/deploying.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: support-bot
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: support-bot
  template:
    metadata:
      labels:
        app.kubernetes.io/name: support-bot
        # What the chart's PodMonitor selects.
        spangate-sidecar: "true"
    spec:
      # The application stops first. The rest lets the sidecar wait out a restart of its hub.
      terminationGracePeriodSeconds: 300
      initContainers:
        - name: spangate
          image: spangate:0.1.0
          # Starts before the application and stops after it, so its last spans are delivered.
          restartPolicy: Always
          args: [collector, --forward, "http://spangate.spangate.svc:4317"]
          ports:
            - {name: spangate-web, containerPort: 4320}
          env:
            - {name: SPANGATE_DATA_DIR, value: /var/lib/spangate}
            # The spool ends with the pod, so it is sent until it is empty or the grace period is over.
            - {name: SPANGATE_SHUTDOWN_TIMEOUT, value: 1h}
            # For probes and metrics. OTLP stays on loopback, out of other pods' reach.
            - {name: SPANGATE_LISTEN_WEB, value: "0.0.0.0:4320"}
            - name: SPANGATE_REDACTION_KEY
              valueFrom:
                secretKeyRef: {name: spangate-sidecar, key: redaction-key}
            - name: SPANGATE_TOKEN
              valueFrom:
                secretKeyRef: {name: spangate-sidecar, key: ingest-token}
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
            requests: {cpu: 50m, memory: 96Mi}
            limits: {memory: 1536Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: spangate-spool, mountPath: /var/lib/spangate}
      containers:
        - name: support-bot
          image: support-bot:1.0.0
          env:
            - {name: OTEL_SERVICE_NAME, value: support}
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://127.0.0.1:4317"}
            - {name: OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT, value: span_only}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: spangate-spool
          # Well above the spool's own 1 GiB, since a volume that outgrows this evicts the whole pod.
          emptyDir:
            sizeLimit: 2304Mi
