# For `promtool test rules`. Each alert fires for what it is about, and for nothing else.
rule_files: [../../monitoring/alerts.yaml]
tests:
- name: all is well
  interval: 1m
  input_series:
  - {series: 'workqueue_adds_total{job="navarch-manager", controller="cluster"}', values: 1+1x400}
  - {series: 'workqueue_depth{job="navarch-manager", controller="works"}', values: 9000x5 0x395}
  - {series: 'workqueue_depth{job="another", controller="works"}', values: 9000x400}
  - {series: 'navarch_certificate_expiry_timestamp_seconds{job="navarch-manager", certificate="etcd/tls"}', values: 5000000x400}
  - {series: 'controller_runtime_reconcile_errors_total{job="navarch-manager", controller="works"}', values: 0+3x400}
  - {series: 'navarch_failover_stopped{job="navarch-manager"}', values: 0x400}
  - {series: 'cluster_ready_state{job="navarch-manager", member_cluster="north"}', values: 0x2 1x398}
  - {series: 'navarch_member_token_expiry_timestamp_seconds{job="navarch-manager", member_cluster="north"}', values: 7000000x400}
  - {series: 'navarch_member_token_lifetime_seconds{job="navarch-manager", member_cluster="north"}', values: 7776000x400}
  - {series: 'navarch_member_token_expiry_timestamp_seconds{job="navarch-manager", member_cluster="south"}', values: 86400x400}
  - {series: 'navarch_member_token_lifetime_seconds{job="navarch-manager", member_cluster="south"}', values: 86400x400}
  - {series: 'navarch_member_paused{job="navarch-manager", member_cluster="north"}', values: 1x60 0x340}
  - {series: 'navarch_node_deletions_total{job="navarch-manager", member_cluster="north"}', values: 0x10 2x390}
  - {series: 'work_sync_workload_duration_seconds_count{job="navarch-manager", result="error"}', values: 0+1x400}
  - {series: 'work_sync_workload_duration_seconds_count{job="navarch-manager", result="success"}', values: 0+20x400}
  - {series: 'navarch_propagation_lag_seconds_bucket{job="navarch-manager", member_cluster="north", le="1"}', values: 0+10x400}
  - {series: 'navarch_propagation_lag_seconds_bucket{job="navarch-manager", member_cluster="north", le="+Inf"}', values: 0+10x400}
  - {series: 'navarch_drifted_works{job="navarch-manager", member_cluster="north", reason="Reported"}', values: 3x400}
  - {series: 'navarch_rollouts{job="navarch-manager", phase="Progressing"}', values: 3x400}
  promql_expr_test:
  - {expr: 'count_over_time(ALERTS{alertstate="firing"}[7h])', eval_time: 400m, exp_samples: []}
- name: all is wrong
  interval: 1m
  input_series:
  - {series: 'workqueue_depth{job="navarch-manager", controller="works"}', values: 501x400}
  - {series: 'navarch_certificate_expiry_timestamp_seconds{job="navarch-manager", certificate="etcd/tls"}', values: 1000000x400}
  - {series: 'navarch_member_token_lifetime_seconds{job="navarch-manager", member_cluster="north"}', values: 7776000x400}
  - {series: 'controller_runtime_reconcile_errors_total{job="navarch-manager", controller="works"}', values: 0+60x400}
  - {series: 'navarch_failover_stopped{job="navarch-manager"}', values: 1x400}
  - {series: 'cluster_ready_state{job="navarch-manager", member_cluster="north"}', values: 0x400}
  - {series: 'navarch_member_token_expiry_timestamp_seconds{job="navarch-manager", member_cluster="north"}', values: 1000000x400}
  - {series: 'navarch_member_paused{job="navarch-manager", member_cluster="north"}', values: 1x400}
  - {series: 'navarch_removals_held{job="navarch-manager", member_cluster="north"}', values: 21x400}
  - {series: 'navarch_node_deletions_total{job="navarch-manager", member_cluster="north"}', values: 0x380 9x20}
  - {series: 'work_sync_workload_duration_seconds_count{job="navarch-manager", result="error"}', values: 0+10x400}
  - {series: 'work_sync_workload_duration_seconds_count{job="navarch-manager", result="success"}', values: 0+20x400}
  - {series: 'navarch_propagation_lag_seconds_bucket{job="navarch-manager", member_cluster="north", le="60"}', values: 0+10x400}
  - {series: 'navarch_propagation_lag_seconds_bucket{job="navarch-manager", member_cluster="north", le="+Inf"}', values: 0+10x400}
  - {series: 'navarch_drifted_works{job="navarch-manager", member_cluster="north", reason="Fight"}', values: 1x400}
  - {series: 'navarch_rollouts{job="navarch-manager", phase="RolledBack"}', values: 1x400}
  promql_expr_test:
  - expr: count by (alertname, member_cluster) (ALERTS{alertstate="firing"})
    eval_time: 400m
    exp_samples:
    - {labels: '{alertname="NavarchManagerDown"}', value: 1}
    - {labels: '{alertname="NavarchCertificateExpiring"}', value: 1}
    - {labels: '{alertname="NavarchControllerFailing"}', value: 1}
    - {labels: '{alertname="NavarchQueueBacklog"}', value: 1}
    - {labels: '{alertname="NavarchFailoverStopped"}', value: 1}
    - {labels: '{alertname="NavarchMemberNotReady", member_cluster="north"}', value: 1}
    - {labels: '{alertname="NavarchMemberTokenExpiring", member_cluster="north"}', value: 1}
    - {labels: '{alertname="NavarchMemberPaused", member_cluster="north"}', value: 1}
    - {labels: '{alertname="NavarchRemovalsHeld", member_cluster="north"}', value: 1}
    - {labels: '{alertname="NavarchNodesDeleted", member_cluster="north"}', value: 1}
    - {labels: '{alertname="NavarchAppliesFailing"}', value: 1}
    - {labels: '{alertname="NavarchPropagationSlow", member_cluster="north"}', value: 1}
    - {labels: '{alertname="NavarchRolloutFailed"}', value: 1}
    - {labels: '{alertname="NavarchDriftFight", member_cluster="north"}', value: 1}
