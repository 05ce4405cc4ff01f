apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: failover.navarch.io
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [policy.karmada.io]
      apiVersions: [v1alpha1]
      operations: [CREATE, UPDATE]
      resources: [propagationpolicies, clusterpropagationpolicies]
    - apiGroups: [work.karmada.io]
      apiVersions: [v1alpha2]
      operations: [CREATE, UPDATE]
      resources: [resourcebindings, clusterresourcebindings]
  matchConditions:
  - name: uses-failover
    expression: >-
      !has(object.metadata.deletionTimestamp) && (has(object.spec.failover) || object.metadata.?annotations[?'navarch.io/failback-after'].hasValue())
  variables:
  - name: application
    expression: object.spec.?failover.?application.orValue({})
  - name: rules
    expression: '[variables.application.?statePreservation.?rules.orValue([]), object.spec.?failover.?cluster.?statePreservation.?rules.orValue([])]'
  - name: after
    expression: object.metadata.?annotations[?'navarch.io/failback-after'].orValue('1s')
  validations:
  - expression: request.kind.group != 'policy.karmada.io' || !object.spec.?failover.?application.hasValue() || object.spec.?propagateDeps.orValue(false)
    reason: Forbidden
    message: 'spec.failover.application needs propagateDeps: true, so that what a workload refers to moves with it'
  - expression: variables.application.?decisionConditions.?tolerationSeconds.orValue(0) >= 0
    reason: Forbidden
    message: 'spec.failover.application.decisionConditions.tolerationSeconds cannot be negative: leave it out for 300'
  - expression: >-
      !has(variables.application.gracePeriodSeconds) ||
      variables.application.gracePeriodSeconds > 0 && variables.application.?purgeMode.orValue('Gracefully') in ['Gracefully', 'Graciously']
    reason: Forbidden
    message: 'spec.failover.application.gracePeriodSeconds must be above 0, and goes only with the purgeMode Gracefully'
  - expression: variables.rules.all(rules, size(rules) <= 32)
    reason: Forbidden
    message: 'statePreservation takes at most 32 rules'
  - expression: >-
      variables.rules.all(rules, size(rules) > 32 || rules.all(r, rules.exists_one(other, other.aliasLabelName == r.aliasLabelName) && size(r.aliasLabelName) <= 317 &&
        r.aliasLabelName.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')))
    reason: Forbidden
    message: 'each aliasLabelName in statePreservation.rules must be different, and be a label key'
  - expression: >-
      variables.rules.all(rules, rules.all(r, size(r.jsonPath) <= 256 && r.jsonPath.matches(r'^[^{}]*(\{[^{}]+\}[^{}]*)+$') &&
        !r.jsonPath.matches(r'\.\.|\{\s*range|\[[^\]]*,')))
    reason: Forbidden
    message: 'a jsonPath in statePreservation.rules names one value in the status, as in {.checkpoint.id}: at most 256 characters, with no range, union or ".."'
  - expression: variables.after.matches(r'^([0-9]{1,5}(\.[0-9]{1,3})?(h|m|s)){1,3}$')
    reason: Forbidden
    message: 'the annotation navarch.io/failback-after must be a duration such as 90s, 10m or 1h30m'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: clustertaintpolicies.navarch.io
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [policy.karmada.io]
      apiVersions: [v1alpha1]
      operations: [CREATE, UPDATE]
      resources: [clustertaintpolicies]
  variables:
  - name: labels
    expression: object.spec.?targetClusters.?labelSelector.orValue({})
  - name: labelKey
    expression: r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'
  - name: labelValue
    expression: r'^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'
  validations:
  - expression: object.spec.taints.all(a, object.spec.taints.exists_one(b, a.key == b.key && a.effect == b.effect))
    reason: Forbidden
    message: 'spec.taints has two with the same key and effect: keep one'
  - expression: object.spec.taints.all(t, t.key != 'navarch.io/drain')
    reason: Forbidden
    message: 'the taint navarch.io/drain stands for a person''s decision, and overrides the stop in a wide outage: use another key'
  - expression: >-
      object.spec.?targetClusters.?fieldSelector.?matchExpressions.orValue([]).all(e,
        e.key in ['provider', 'region', 'zone'] && e.operator in ['In', 'NotIn'] && size(e.?values.orValue([])) > 0)
    reason: Forbidden
    message: 'a fieldSelector takes the keys provider, region and zone, the operators In and NotIn, and at least one value'
  - expression: >-
      variables.labels.?matchExpressions.orValue([]).all(e,
        size(e.?values.orValue([])) > 0 ? e.operator in ['In', 'NotIn'] : e.operator in ['Exists', 'DoesNotExist'])
    reason: Forbidden
    message: 'a labelSelector takes In or NotIn with values, or Exists or DoesNotExist with none'
  - expression: >-
      variables.labels.?matchLabels.orValue({}).all(k, k.matches(variables.labelKey) && variables.labels.matchLabels[k].matches(variables.labelValue)) &&
      variables.labels.?matchExpressions.orValue([]).all(e, e.key.matches(variables.labelKey) && e.?values.orValue([]).all(v, v.matches(variables.labelValue)))
    reason: Forbidden
    message: 'a labelSelector has a key or value that no label can have: use at most 63 letters, digits, "-", "_" and "."'
