# Prometheus alert rules for a hub. They expect the job that the chart's ServiceMonitor gives: navarch-manager.
groups:
- name: navarch-hub
  rules:
  # Only the manager that leads has queues.
  - alert: NavarchManagerDown
    expr: absent(workqueue_adds_total{job="navarch-manager", controller="cluster"})
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No navarch-manager is at work, so nothing is delivered and status is not updated.
      remedy: Run `navarch doctor`, and read the manager's log.
  - alert: NavarchCertificateExpiring
    expr: min by (job, namespace, certificate) (navarch_certificate_expiry_timestamp_seconds{job="navarch-manager"}) - time() < 14 * 86400
    for: 15m
    labels: {severity: critical}
    annotations:
      summary: The hub's certificate {{ $labels.certificate }} has not been renewed, and will soon run out.
      remedy: Read the log of the container `certificates` in the manager's Pod.
  - alert: NavarchControllerFailing
    expr: sum by (job, namespace, controller) (rate(controller_runtime_reconcile_errors_total{job="navarch-manager"}[5m])) > 0.5
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: The controller {{ $labels.controller }} keeps failing.
      remedy: Run `navarch status`, and read the manager's log.
  - alert: NavarchQueueBacklog
    expr: sum by (job, namespace, controller) (workqueue_depth{job="navarch-manager"}) > 500
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The controller {{ $labels.controller }} has had over 500 objects waiting for 15 minutes.
      remedy: Check the CPU of the manager and the hub's API server, and etcd's latency.
  - alert: NavarchFailoverStopped
    expr: max by (job, namespace) (navarch_failover_stopped{job="navarch-manager"}) == 1
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: Most members look down, so nothing is failed over.
      remedy: Check the network between the hub and its members.
- name: navarch-members
  rules:
  - alert: NavarchMemberNotReady
    expr: max by (job, namespace, member_cluster) (cluster_ready_state{job="navarch-manager"}) == 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: The member {{ $labels.member_cluster }} is not ready.
      remedy: '`navarch status` gives the cause.'
  - alert: NavarchMemberTokenExpiring
    expr: >-
      max by (job, namespace, member_cluster) (navarch_member_token_expiry_timestamp_seconds{job="navarch-manager"}) - time()
      < clamp_max(max by (job, namespace, member_cluster) (navarch_member_token_lifetime_seconds{job="navarch-manager"}) / 3, 14 * 86400)
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The hub's token for {{ $labels.member_cluster }} has not been renewed, and has under 14 days left.
      remedy: Read the Cluster's RenewTokenFailed events, or run `navarch join` again.
  - alert: NavarchMemberPaused
    expr: max by (job, namespace, member_cluster) (navarch_member_paused{job="navarch-manager"}) == 1
    for: 6h
    labels: {severity: warning}
    annotations:
      summary: Nothing has been written to {{ $labels.member_cluster }} for 6 hours, as it is paused.
      remedy: Run `navarch resume` for it, unless the pause is still wanted.
  - alert: NavarchRemovalsHeld
    expr: max by (job, namespace, member_cluster) (navarch_removals_held{job="navarch-manager"}) > 0
    labels: {severity: critical}
    annotations:
      summary: An edit is about to remove {{ $value }} objects from {{ $labels.member_cluster }}, and the brake holds them for now.
      remedy: '`navarch resume --dry-run` for that member lists them. Undo the edit to keep them.'
  - alert: NavarchNodesDeleted
    expr: sum by (job, namespace, member_cluster) (increase(navarch_node_deletions_total{job="navarch-manager"}[1h])) > 5
    labels: {severity: info}
    annotations:
      summary: Over 5 Nodes of {{ $labels.member_cluster }} were deleted in an hour, as their machines are gone.
      remedy: If that is not expected, run `navarch nodes` and check the provider.
- name: navarch-delivery
  rules:
  - alert: NavarchAppliesFailing
    expr: |
      sum by (job, namespace) (rate(work_sync_workload_duration_seconds_count{job="navarch-manager", result="error"}[10m]))
        / sum by (job, namespace) (rate(work_sync_workload_duration_seconds_count{job="navarch-manager"}[10m])) > 0.25
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Over a quarter of the applies to members fail.
      remedy: '`navarch status` lists the objects, with each member''s error.'
  - alert: NavarchPropagationSlow
    expr: histogram_quantile(0.99, sum by (job, namespace, member_cluster, le) (rate(navarch_propagation_lag_seconds_bucket{job="navarch-manager"}[10m]))) > 30
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Changes take over 30 seconds to reach {{ $labels.member_cluster }}.
      remedy: Look in `navarch status` for objects that wait, and check that member's API server and admission webhooks.
  - alert: NavarchRolloutFailed
    expr: sum by (job, namespace) (navarch_rollouts{job="navarch-manager", phase=~"Failed|RollingBack|RolledBack"}) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: A rollout has failed or was rolled back, so members do not run what the hub's template says.
      remedy: '`kubectl get stagedrollouts -A` finds it, and `navarch rollout status` gives the cause.'
  - alert: NavarchDriftFight
    expr: max by (job, namespace, member_cluster) (navarch_drifted_works{job="navarch-manager", reason="Fight"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Something in {{ $labels.member_cluster }} undoes each repair of an object.
      remedy: '`navarch diff` names the fields and who changes them.'
