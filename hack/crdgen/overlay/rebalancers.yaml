- crds: [apps.karmada.io_workloadrebalancers]
  columns:
  - {name: Finished, type: date, jsonPath: .status.finishTime}
  - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
  fields:
    .: Has some workloads placed afresh, once.
    spec.workloads:
      description: The templates on the hub. One that is added later is placed afresh then.
      maxItems: 5000
    spec.workloads.[].apiVersion: {minLength: 1}
    spec.workloads.[].kind: {minLength: 1}
    spec.workloads.[].name: {minLength: 1}
    spec.workloads.[].namespace: Empty for a cluster-scoped template.
    spec.ttlSecondsAfterFinished:
      description: Deletes this rebalancer that long after it has finished.
      minimum: 0
    status.observedWorkloads: Successful means that the binding was told. Its own Scheduled condition says what came of that.
