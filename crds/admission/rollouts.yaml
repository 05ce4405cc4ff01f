apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rolloutpolicies.navarch.io
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [navarch.io]
      apiVersions: [v1alpha1]
      operations: [CREATE, UPDATE]
      resources: [rolloutpolicies, clusterrolloutpolicies]
  matchConditions:
  - name: spec-changed
    expression: oldObject == null || object.spec != oldObject.spec
  variables:
  - name: clusters
    expression: object.spec.stages.map(s, s.?clusters.orValue({}))
  - name: labelSelectors
    expression: (variables.clusters + object.spec.resourceSelectors).filter(s, has(s.labelSelector)).map(s, s.labelSelector)
  - name: labelKey
    expression: r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'
  - name: labelValue
    expression: r'^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'
  validations:
  - expression: >-
      request.kind.kind != 'RolloutPolicy' || object.spec.resourceSelectors.all(s, s.?namespace.orValue('') in ['', request.namespace])
    message: 'spec.resourceSelectors[].namespace must be the policy''s own: leave it out, or use a ClusterRolloutPolicy'
  - expression: object.spec.resourceSelectors.all(s, s.apiVersion.matches('^([^/]+/)?[^/]+$') && s.kind.matches('^[A-Za-z][-A-Za-z0-9]*$'))
    message: 'spec.resourceSelectors[] needs an apiVersion such as apps/v1 and a kind such as Deployment'
  - expression: object.spec.resourceSelectors.all(s, s.apiVersion != 'v1' || s.kind != 'Namespace')
    message: 'Namespaces go to every member at once, and cannot be staged: take the kind out of spec.resourceSelectors'
  - expression: >-
      object.spec.stages.all(s, !has(s.maxConcurrent) ||
        (type(s.maxConcurrent) == string ? s.maxConcurrent.matches('^([1-9][0-9]?|100)%$') : s.maxConcurrent >= 1 && s.maxConcurrent <= 100000))
    message: 'spec.stages[].maxConcurrent takes a count from 1 to 100000, unquoted, or a percentage from 1% to 100%'
  - expression: >-
      variables.clusters.all(c, c.?fieldSelector.?matchExpressions.orValue([]).all(e,
        e.key in ['provider', 'region', 'zone'] && e.operator in ['In', 'NotIn'] && size(e.?values.orValue([])) > 0))
    message: 'spec.stages[].clusters.fieldSelector takes the keys provider, region and zone, the operators In and NotIn, and at least one value'
  - expression: >-
      variables.labelSelectors.all(s,
        s.?matchLabels.orValue({}).all(k, k.matches(variables.labelKey) && s.matchLabels[k].matches(variables.labelValue)) &&
        s.?matchExpressions.orValue([]).all(e, e.key.matches(variables.labelKey) && e.?values.orValue([]).all(v, v.matches(variables.labelValue)) &&
          (size(e.?values.orValue([])) > 0 ? e.operator in ['In', 'NotIn'] : e.operator in ['Exists', 'DoesNotExist'])))
    message: 'a labelSelector takes valid label keys and values, and In or NotIn with values, or Exists or DoesNotExist with none'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rolloutapprovals.navarch.io
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [navarch.io]
      apiVersions: [v1alpha1]
      operations: [CREATE]
      resources: [rolloutapprovals]
  validations:
  - expression: object.spec.approver == request.userInfo.username
    reason: Forbidden
    messageExpression: '"spec.approver must be your own user name, " + request.userInfo.username'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: stagedrollouts.navarch.io
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [navarch.io]
      apiVersions: [v1alpha1]
      operations: [UPDATE]
      resources: [stagedrollouts]
  matchConditions:
  - name: undo-asked
    expression: has(object.spec.undo) && (!has(oldObject.spec.undo) || object.spec.undo != oldObject.spec.undo)
  variables:
  - name: to
    expression: object.spec.undo.?to.orValue(0)
  validations:
  - expression: object.spec.undo.from == oldObject.?status.?revision.orValue(0)
    message: 'spec.undo.from must be status.revision: the object may have changed meanwhile, so look at it again'
  - expression: >-
      variables.to == 0 ||
      variables.to != object.spec.undo.from && oldObject.?status.?history.orValue([]).exists(r, r.number == variables.to && r.outcome == 'Complete')
    message: 'spec.undo.to must be an earlier revision that status.history shows as Complete'
---
# Without its owner a StagedRollout is made anew, and its gates and history are forgotten.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: stagedrollout-owners.navarch.io
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [navarch.io]
      apiVersions: [v1alpha1]
      operations: [UPDATE]
      resources: [stagedrollouts]
  matchConditions:
  - name: owners-changed
    expression: >-
      object.metadata.?ownerReferences.orValue([]) != oldObject.metadata.?ownerReferences.orValue([]) ||
      object.metadata.?finalizers.orValue([]) != oldObject.metadata.?finalizers.orValue([])
  validations:
  - expression: authorizer.requestResource.check('delete').allowed()
    reason: Forbidden
    message: 'changing the ownerReferences or finalizers of a StagedRollout takes the right to delete it: steer it with `navarch rollout`'
