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
  - name: memberFields
    expression: string(variables.annotations[?'navarch.io/member-fields'].orValue(''))
  - name: idLabel
    expression: request.kind.kind.lowerAscii() + '.karmada.io/permanent-id'
  - name: groups
    expression: variables.placement.?clusterAffinities.orValue([])
  - name: spread
    expression: variables.placement.?spreadConstraints.orValue([])
  - name: spreadFields
    expression: variables.spread.filter(c, c.?spreadByLabel.orValue('') == '').map(c, c.?spreadByField.orValue('cluster'))
  - name: workloadKeys
    expression: >-
      [variables.placement.?workloadAffinity.?affinity.orValue({}), variables.placement.?workloadAffinity.?antiAffinity.orValue({})]
      .filter(term, has(term.groupByLabelKey)).map(term, term.groupByLabelKey)
  - name: affinities
    expression: >-
      [variables.placement.?clusterAffinity.orValue({})] + variables.groups +
      variables.placement.?replicaScheduling.?weightPreference.?staticWeightList.orValue([]).map(w, w.targetCluster)
  - name: labelSelectors
    expression: (variables.affinities + variables.spec.resourceSelectors).filter(s, has(s.labelSelector)).map(s, s.labelSelector)
  - name: labelKey
    expression: r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'
  - name: labelValue
    expression: r'^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'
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
  - expression: '!has(variables.placement.clusterAffinity) || size(variables.groups) == 0'
    reason: Forbidden
    message: 'spec.placement.clusterAffinity and clusterAffinities exclude each other: keep one'
  - expression: variables.groups.all(g, g.affinityName.matches(variables.labelKey) && variables.groups.exists_one(other, other.affinityName == g.affinityName))
    reason: Forbidden
    message: 'each spec.placement.clusterAffinities[].affinityName must be different, and be made like a label key'
  - expression: variables.spread.all(c, c.?spreadByLabel.orValue('') == '' || !has(c.spreadByField))
    reason: Forbidden
    message: 'spec.placement.spreadConstraints[] takes spreadByField or spreadByLabel, not both: write a constraint for each'
  - expression: variables.spread.all(c, c.?spreadByLabel.orValue('') == '' || c.spreadByLabel.matches(variables.labelKey))
    reason: Forbidden
    message: 'spec.placement.spreadConstraints[].spreadByLabel must be a label key'
  - expression: variables.spread.all(c, c.?minGroups.orValue(0) >= 0)
    reason: Forbidden
    message: 'spec.placement.spreadConstraints[].minGroups cannot be negative: leave it out for 1'
  - expression: variables.spread.all(c, c.?maxGroups.orValue(0) == 0 || c.maxGroups > 0 && c.maxGroups >= c.?minGroups.orValue(0))
    reason: Forbidden
    message: 'spec.placement.spreadConstraints[].maxGroups cannot be negative or below minGroups: leave it out for no limit'
  - expression: variables.spreadFields.all(f, variables.spreadFields.exists_one(other, other == f))
    reason: Forbidden
    message: 'spec.placement.spreadConstraints repeats a spreadByField (none means cluster): write one constraint for each'
  - expression: size(variables.spreadFields) == 0 || variables.spreadFields.exists(f, f == 'cluster')
    reason: Forbidden
    message: 'spec.placement.spreadConstraints by region, zone or provider need one by cluster too: add {spreadByField: cluster}, which limits nothing'
  - expression: variables.workloadKeys.all(key, key.matches(variables.labelKey))
    reason: Forbidden
    message: 'a groupByLabelKey in spec.placement.workloadAffinity must be a label key'
  - expression: size(variables.workloadKeys) < 2 || variables.workloadKeys[0] != variables.workloadKeys[1]
    reason: Forbidden
    message: 'spec.placement.workloadAffinity cannot both join and avoid one group: give affinity and antiAffinity different keys'
  - expression: variables.spec.?schedulePriority.?priorityClassName.orValue('any') != ''
    reason: Forbidden
    message: 'spec.schedulePriority.priorityClassName must name a PriorityClass on the hub'
  - expression: >-
      oldObject == null || oldObject.spec.?schedulerName.orValue('') == variables.spec.?schedulerName.orValue('') ||
      [oldObject.spec, variables.spec].all(s, s.?schedulerName.orValue('') in ['', 'default-scheduler'])
    reason: Forbidden
    message: 'spec.schedulerName cannot be changed: make a new policy, which takes the objects over in place when this one is deleted'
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
  - expression: variables.annotations[?'navarch.io/on-drift'].orValue('Revert') in ['Revert', 'Report']
    reason: Forbidden
    message: 'the annotation navarch.io/on-drift must be Revert or Report'
  - expression: >-
      size(bytes(variables.memberFields)) <= 4096 &&
      variables.memberFields.findAll(r'[^,\s]+').all(p, p.matches(r'^([A-Z][A-Za-z0-9]*:)?(/([^/\[\]]+|\[[^/\[\]=]+=[^/\[\]]+\]))+$'))
    reason: Forbidden
    message: 'the annotation navarch.io/member-fields must list, in at most 4096 bytes, paths such as /spec/replicas or Deployment:/spec/template/spec/containers/[name=app]/image'
  - expression: >-
      variables.memberFields.findAll(r'[^,\s]+').all(p, !p.matches(r'^[^/]*/(apiVersion|kind|metadata|status|\*)(/|$)') ||
        p.matches(r'^[^/]*/metadata/(labels|annotations)/[^/*]+$') && !p.matches(r'(karmada|navarch)\.io~1'))
    reason: Forbidden
    message: 'each path in navarch.io/member-fields must name a field of the content, or one label or annotation that is not Navarch''s, with ~1 for a / in its key'
  - expression: variables.annotations[?'navarch.io/volumes'].orValue('Keep') in ['Pinned', 'Keep', 'Disposable']
    reason: Forbidden
    message: 'the annotation navarch.io/volumes must be Pinned, Keep or Disposable'
  - expression: variables.placement.?clusterTolerations.orValue([]).all(t, !has(t.tolerationSeconds) || t.?effect.orValue('') in ['', 'NoExecute'])
    reason: Forbidden
    message: 'spec.placement.clusterTolerations[].tolerationSeconds counts only for NoExecute taints: use that effect, or drop the seconds'
