# The one source of Spangate's alerts. After an edit, run scripts/build_grafana_alerts.py.
#
# - Aggregate by cluster and namespace, which name an installation. Any other target label
#   belongs to a replica, and would make a restart a new alert.
# - Read through a range, so that a gap in scraping neither ends an alert nor starts it again.
#   That keeps a dead replica's last sample in view, so a warning on a store series takes the
#   replica with the best news, and `for` outlasts the range.
# - Write .Labels, and no dollar sign: Grafana may take one for an environment variable.
groups:
  - name: spangate-gates
    rules:
      - alert: SpangateVerdictChanged
        # The time of the change, not increase() of the counter, which misses a change made
        # before a pod's first scrape.
        expr: |
          # The verdict to name: that of the latest change, as last seen. Where replicas hold
          # different configs, the one that has stood for less time.
          topk by (cluster, namespace, gate) (1,
            max by (cluster, namespace, gate, task, candidate, reference, verdict) (
              max_over_time((
                (spangate_gate_verdict == 1)
                * ignoring (task, candidate, reference, verdict) group_left ()
                spangate_gate_verdict_changed_timestamp_seconds + time()
              )[15m:10s])
              - sum_over_time(spangate_gate_verdict[1d]) / 1e6
            )
          )
          # The change was made, or first scraped, in the last 15 minutes.
          and on (cluster, namespace, gate) (
            max_over_time(spangate_gate_verdict_changed_timestamp_seconds[15m]) > time() - 15 * 60
            or
            max by (cluster, namespace, gate) (max_over_time(spangate_gate_verdict_changed_timestamp_seconds[15m]))
            > max by (cluster, namespace, gate) (max_over_time(spangate_gate_verdict_changed_timestamp_seconds[1d] offset 15m))
          )
          # A pass that an alarm withdrew is reported as a regression.
          unless on (cluster, namespace, gate, verdict) (
            last_over_time(spangate_gate_verdict{verdict="insufficient_data"}[15m])
            and on (cluster, namespace, gate) max_over_time(spangate_gate_regression_alarm[15m]) == 1
          )
        # Longer than the subquery's step, for which the old verdict may still rank first.
        for: 30s
        labels:
          severity: info
        annotations:
          summary: "Gate {{ .Labels.gate }} is now {{ .Labels.verdict }}."
          description: "New verdict on {{ .Labels.candidate }} in place of {{ .Labels.reference }} for task {{ .Labels.task }}: {{ .Labels.verdict }}."
          runbook_url: docs/runbook.md#spangateverdictchanged

      - alert: SpangateRegressionInProduction
        expr: |
          max by (cluster, namespace, gate, task, candidate, reference) (
            last_over_time(spangate_gate_verdict[10m])
            and ignoring (task, candidate, reference, verdict) (
              last_over_time(spangate_gate_regression_alarm[10m]) == 1
              and last_over_time(spangate_gate_switched_ratio[10m]) > 0
            )
          )
        labels:
          severity: critical
        annotations:
          summary: "{{ .Labels.candidate }} has regressed, and serves task {{ .Labels.task }}."
          description: "Gate {{ .Labels.gate }} withdrew its pass: {{ .Labels.candidate }} no longer meets it against {{ .Labels.reference }}. Consider routing back."
          runbook_url: docs/runbook.md#spangateregressioninproduction

      - alert: SpangateRegression
        expr: |
          max by (cluster, namespace, gate, task, candidate, reference) (
            last_over_time(spangate_gate_verdict[10m])
            and ignoring (task, candidate, reference, verdict)
            last_over_time(spangate_gate_regression_alarm[10m]) == 1
          )
          unless on (cluster, namespace, gate) (
            last_over_time(spangate_gate_regression_alarm[10m]) == 1
            and last_over_time(spangate_gate_switched_ratio[10m]) > 0
          )
        labels:
          severity: warning
        annotations:
          summary: "{{ .Labels.candidate }} has regressed on task {{ .Labels.task }}."
          description: "Gate {{ .Labels.gate }} withdrew its pass: {{ .Labels.candidate }} no longer meets it against {{ .Labels.reference }}. It serves none of the task's traffic."
          runbook_url: docs/runbook.md#spangateregression

      - alert: SpangateModelVersionChanged
        # Not delta(), which misses a change between two pods. It lasts for a day.
        expr: |
          min by (cluster, namespace, gate) (last_over_time(spangate_gate_model_version_changes[10m]))
          > min by (cluster, namespace, gate) (min_over_time(spangate_gate_model_version_changes[1d]))
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "A provider has changed a model of gate {{ .Labels.gate }}."
          description: Its replies name a new version, so the verdict may rest on answers from another.
          runbook_url: docs/runbook.md#spangatemodelversionchanged

      - alert: SpangateEvidenceStale
        # Only a pass is watched. Any other final verdict draws no pairs until it expires.
        expr: |
          time() - max by (cluster, namespace, gate) (last_over_time(spangate_gate_last_pair_timestamp_seconds[10m])) > 3 * 86400
          and
          min by (cluster, namespace, gate) (last_over_time(spangate_gate_verdict{verdict="meets_gate"}[10m])) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The pass of gate {{ .Labels.gate }} rests on old evidence."
          description: No pair has been graded for three days, so a regression would go unseen.
          runbook_url: docs/runbook.md#spangateevidencestale

      - alert: SpangateScoresUnknown
        # Three or more, since one early unknown is a large share of few pairs.
        expr: |
          min by (cluster, namespace, gate) (last_over_time(spangate_gate_unknown_ratio[10m])) > 0.05
          and
          min by (cluster, namespace, gate) (
            last_over_time(spangate_gate_unknown_ratio[10m]) * last_over_time(spangate_gate_pairs[10m])
          ) > 2.5
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Over 5% of the scores of gate {{ .Labels.gate }} are unknown."
          description: The reference gave no usable answer to these pairs, or the judge or a grader no score. They count against the candidate.
          runbook_url: docs/runbook.md#spangatescoresunknown

      - alert: SpangateReviewsOwed
        # Most owed reviews are dropped within moments, by a verdict that did not need them.
        expr: |
          min by (cluster, namespace, gate) (last_over_time(spangate_gate_reviews_owed[10m])) > 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "Gate {{ .Labels.gate }} is waiting for reviews."
          description: Its models answer differently, and a person must say which answers are better. Open /review on Spangate's pages.
          runbook_url: docs/runbook.md#spangatereviewsowed

      - alert: SpangateCoverageLow
        expr: |
          min by (cluster, namespace, gate) (last_over_time(spangate_gate_held{cause="coverage"}[10m])) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Gate {{ .Labels.gate }} cannot speak for enough of its traffic."
          description: Too many of its recent calls cannot be replayed. It neither tests nor watches, and a pass does not hold meanwhile.
          runbook_url: docs/runbook.md#spangatecoveragelow

      - alert: SpangateProviderPaused
        expr: |
          min by (cluster, namespace, gate) (last_over_time(spangate_gate_held{cause="provider"}[10m])) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Gate {{ .Labels.gate }} is waiting for a provider."
          description: A key is missing or refused, or the endpoint is failing. No pairs are graded meanwhile.
          runbook_url: docs/runbook.md#spangateproviderpaused

      - alert: SpangateModelHalted
        # No wait, since it does not pass by itself.
        expr: |
          min by (cluster, namespace, gate) (last_over_time(spangate_gate_held{cause="halt"}[10m])) == 1
        labels:
          severity: warning
        annotations:
          summary: "A model of gate {{ .Labels.gate }} is halted."
          description: It billed past its limit, and may have crossed a budget. It is not called until someone lifts the halt.
          runbook_url: docs/runbook.md#spangatemodelhalted

      - alert: SpangateModelRetiring
        expr: |
          max by (cluster, namespace, task, model) (last_over_time(spangate_model_retirement_timestamp_seconds[10m]))
          - time() < 90 * 86400
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ .Labels.model }}, which task {{ .Labels.task }} uses, retires within 90 days."
          description: Its provider has announced its end, after which calls to it fail. Test a successor before then.
          runbook_url: docs/runbook.md#spangatemodelretiring

      - alert: SpangateBudgetNearlySpent
        expr: |
          max by (cluster, namespace, window) (
            last_over_time(spangate_budget_remaining_usd[10m]) / last_over_time(spangate_budget_limit_usd[10m])
          ) < 0.1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Under 10% of the {{ .Labels.window }} budget is left."
          description: At the cap, gates stop replaying, and passes are no longer watched.
          runbook_url: docs/runbook.md#spangatebudgetnearlyspent

  - name: spangate-collection
    rules:
      - alert: SpangateSpoolFilling
        # The fullest, since each sidecar has a spool of its own.
        expr: |
          max by (cluster, namespace) (
            last_over_time(spangate_spool_bytes[10m]) / last_over_time(spangate_spool_limit_bytes[10m])
            or
            last_over_time(spangate_forward_queue_bytes[10m]) / last_over_time(spangate_forward_queue_limit_bytes[10m])
          ) > 0.5
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A spool is over half full.
          description: Telemetry arrives faster than it is curated or forwarded. A full spool refuses more.
          runbook_url: docs/runbook.md#spangatespoolfilling

      - alert: SpangateCallsWithoutContent
        # delta(), since the count falls when a late log record completes a call.
        expr: |
          max by (cluster, namespace, task) (
            delta(spangate_calls_without_content[1h]) / increase(spangate_calls_total[1h])
          ) > 0.1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Calls of task {{ .Labels.task }} arrive without their messages."
          description: Over 10% of the last hour's calls have no content, so no gate can replay them.
          runbook_url: docs/runbook.md#spangatecallswithoutcontent

      - alert: SpangateForwardingStalled
        # Long before a queue fills: a sidecar's spool usually ends with its pod.
        expr: |
          max by (cluster, namespace, destination) (
            increase(spangate_forward_requests_total{outcome="retried"}[10m]) > 0
            unless ignoring (outcome) increase(spangate_forward_requests_total{outcome="sent"}[10m]) > 0
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Nothing is reaching {{ .Labels.destination }}."
          description: A collector has only failed attempts. Its spool keeps the data for as long as its volume lasts.
          runbook_url: docs/runbook.md#spangateforwardingstalled

      - alert: SpangateForwardedDataLost
        expr: |
          sum by (cluster, namespace, destination) (
            increase(spangate_forward_requests_total{outcome=~"refused|dropped"}[15m])
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: "Telemetry for {{ .Labels.destination }} was lost."
          description: The destination refused requests for good, or is best_effort and fell too far behind.
          runbook_url: docs/runbook.md#spangateforwardeddatalost

      - alert: SpangateRedactionKeyMismatch
        expr: |
          sum by (cluster, namespace) (increase(spangate_key_mismatches_total[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: A sidecar uses another redaction key.
          description: Its placeholders differ from the store's, so one conversation can land on both sides of the seal.
          runbook_url: docs/runbook.md#spangateredactionkeymismatch

      - alert: SpangateStoreUnreadable
        expr: |
          min by (cluster, namespace) (last_over_time(spangate_store_up[10m])) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Spangate cannot read or write its store.
          description: While no replica can, telemetry is refused, no gate runs, and the gate alerts are blind. A sidecar's store is its spool.
          runbook_url: docs/runbook.md#spangatestoreunreadable

      - alert: SpangateLoopStuck
        # No wait, since a liveness probe soon restarts the process.
        expr: |
          max by (cluster, namespace, loop) (max_over_time(spangate_loop_stuck[10m])) == 1
        labels:
          severity: warning
        annotations:
          summary: "Spangate is stuck in {{ .Labels.loop }}."
          description: It has made no step for over 15 minutes, and will make none until the process is restarted.
          runbook_url: docs/runbook.md#spangateloopstuck

      - alert: SpangateConfigReloadFailed
        expr: |
          min by (cluster, namespace) (last_over_time(spangate_config_last_reload_successful[10m])) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Spangate's new config is not in force.
          description: The file was refused, or changes a key that needs a restart. Read the log before restarting.
          runbook_url: docs/runbook.md#spangateconfigreloadfailed

      - alert: SpangateInternalFault
        expr: |
          max by (cluster, namespace) (
            last_over_time(spangate_gate_held{cause="fault"}[10m]) == 1
            or
            increase(spangate_set_aside_total[1h]) > 0
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Spangate met an internal fault.
          description: A gate's run failed, or telemetry could not be processed and was set aside.
          runbook_url: docs/runbook.md#spangateinternalfault
