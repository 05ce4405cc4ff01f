apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: propagationpolicies.navarch.io
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [policy.karmada.io]
      apiVersions: [v1alpha1]
      operations: [CREATE, UPDATE]
      resources: [propagationpolicies, clusterpropagationpolicies]
  matchConditions:
  # A policy stored under older rules must still be able to lose its finalizer.
  - name: not-being-deleted
    expression: '!has(object.metadata.deletionTimestamp)'
  variables:
  - name: spec
    expression: object.spec
  - name: placement
    expression: object.spec.?placement.orValue({})
  - name: annotations
    expression: object.metadata.?annotations.orValue({})
  - name: idLabel
    expression: request.kind.kind.lowerAscii() + '.karmada.io/permanent-id'
  - name: affinities
    expression: >-
      [variables.placement.?clusterAffinity.orValue({})] +
      variables.placement.?replicaScheduling.?weightPreference.?staticWeightList.orValue([]).map(w, w.targetCluster)
  - name: labelSelectors
    expression: (variables.affinities + variables.spec.resourceSelectors).filter(s, has(s.labelSelector)).map(s, s.labelSelector)
  - name: labelKey
    expression: r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'
  - name: labelValue
    expression: r'^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'
  - name: unsupported
    expression: >-
      (variables.spec.?failover.?application.hasValue() || variables.spec.?failover.?cluster.hasValue() ? ['spec.failover'] : []) +
      (has(variables.spec.schedulePriority) ? ['spec.schedulePriority'] : []) +
      (variables.spec.?schedulerName.orValue('') in ['', 'default-scheduler'] ? [] : ['spec.schedulerName']) +
      (size(variables.placement.?clusterAffinities.orValue([])) > 0 ? ['spec.placement.clusterAffinities'] : []) +
      (size(variables.placement.?spreadConstraints.orValue([])) > 0 ? ['spec.placement.spreadConstraints'] : []) +
      (has(variables.placement.workloadAffinity) ? ['spec.placement.workloadAffinity'] : []) +
      (variables.placement.?clusterTolerations.orValue([]).exists(t, has(t.tolerationSeconds)) ? ['spec.placement.clusterTolerations[].tolerationSeconds'] : []) +
      (variables.placement.?replicaScheduling.?replicaDivisionPreference.orValue('') == 'Aggregated' ? ['replicaDivisionPreference: Aggregated'] : []) +
      (variables.placement.?replicaScheduling.?weightPreference.?dynamicWeight.hasValue() ? ['weightPreference.dynamicWeight'] : []) +
      (variables.annotations[?'navarch.io/on-drift'].orValue('Revert') != 'Revert' ? ['a navarch.io/on-drift annotation other than Revert'] : []) +
      ('navarch.io/failback-after' in variables.annotations ? ['the navarch.io/failback-after annotation'] : [])
  validations:
  - expression: >-
      oldObject == null || oldObject.metadata.?labels[?variables.idLabel].orValue('') != oldObject.metadata.uid ||
      object.metadata.?labels[?variables.idLabel].orValue(oldObject.metadata.uid) == oldObject.metadata.uid
    reason: Forbidden
    messageExpression: '"the label " + variables.idLabel + " cannot be changed: leave it out, or keep its value"'
  - expression: >-
      request.kind.kind != 'PropagationPolicy' ||
      variables.spec.resourceSelectors.all(s, s.?namespace.orValue('') in ['', request.namespace])
    reason: Forbidden
    message: 'spec.resourceSelectors[].namespace must be the policy''s own: leave it out, or use a ClusterPropagationPolicy'
  - expression: variables.spec.resourceSelectors.all(s, s.apiVersion.matches('^([^/]+/)?[^/]+$') && s.kind != '')
    reason: Forbidden
    message: 'spec.resourceSelectors[] needs an apiVersion such as apps/v1 and a kind such as Deployment'
  - expression: >-
      variables.spec.?preemption.orValue('') != 'Always' || variables.spec.resourceSelectors.all(s, s.?name.orValue('') != '')
    reason: Forbidden
    message: 'spec.preemption Always needs a name in each of spec.resourceSelectors: name the objects, or drop preemption'
  - expression: '!has(variables.placement.clusterAffinity) || size(variables.placement.?clusterAffinities.orValue([])) == 0'
    reason: Forbidden
    message: 'spec.placement.clusterAffinity and clusterAffinities exclude each other: keep one'
  - expression: >-
      variables.affinities.all(a, a.?fieldSelector.?matchExpressions.orValue([]).all(e,
        e.key in ['provider', 'region', 'zone'] && e.operator in ['In', 'NotIn'] && size(e.?values.orValue([])) > 0))
    reason: Forbidden
    message: 'a fieldSelector takes the keys provider, region and zone, the operators In and NotIn, and at least one value'
  - expression: >-
      variables.labelSelectors.all(s, s.?matchExpressions.orValue([]).all(e,
        size(e.?values.orValue([])) > 0 ? e.operator in ['In', 'NotIn'] : e.operator in ['Exists', 'DoesNotExist']))
    reason: Forbidden
    message: 'a labelSelector takes In or NotIn with values, or Exists or DoesNotExist with none'
  - expression: >-
      variables.labelSelectors.all(s,
        s.?matchLabels.orValue({}).all(k, k.matches(variables.labelKey) && s.matchLabels[k].matches(variables.labelValue)) &&
        s.?matchExpressions.orValue([]).all(e, e.key.matches(variables.labelKey) && e.?values.orValue([]).all(v, v.matches(variables.labelValue))))
    reason: Forbidden
    message: 'a labelSelector has a key or value that no label can have: use at most 63 letters, digits, "-", "_" and "."'
  - expression: >-
      variables.placement.?clusterTolerations.orValue([]).all(t,
        t.?effect.orValue('') in ['', 'NoSchedule', 'PreferNoSchedule', 'NoExecute'] &&
        (t.?operator.orValue('') == 'Exists' ? t.?value.orValue('') == '' : t.?operator.orValue('') in ['', 'Equal'] && t.?key.orValue('') != ''))
    reason: Forbidden
    message: 'spec.placement.clusterTolerations[] takes Equal with a key or Exists with no value, and the effect NoSchedule, PreferNoSchedule or NoExecute'
  - expression: >-
      !variables.spec.?suspension.?dispatching.orValue(false) ||
      size(variables.spec.?suspension.?dispatchingOnClusters.?clusterNames.orValue([])) == 0
    reason: Forbidden
    message: 'spec.suspension.dispatching already suspends every member: drop it or dispatchingOnClusters'
  - expression: variables.annotations[?'navarch.io/status'].orValue('Sum') in ['Sum', 'PerMember']
    reason: Forbidden
    message: 'the annotation navarch.io/status must be Sum or PerMember'
  - expression: size(variables.unsupported) == 0
    reason: Forbidden
    messageExpression: '"Navarch does not support " + variables.unsupported.join(", ") + " yet: remove it from the policy"'
