apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: member-policies.navarch.io
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [navarch.io]
      apiVersions: [v1alpha1]
      operations: [CREATE, UPDATE]
      resources: [nodelifecyclepolicies, tolerationpolicies]
  matchConditions:
  - name: spec-changed
    expression: oldObject == null || object.spec != oldObject.spec
  variables:
  - name: spec
    expression: object.spec
  - name: clusters
    expression: object.spec.?clusters.orValue({})
  - name: selectors
    expression: object.spec.?resourceSelectors.orValue([])
  - name: labelSelectors
    expression: ([variables.clusters] + variables.selectors).filter(s, has(s.labelSelector)).map(s, s.labelSelector)
  - name: tolerations
    expression: object.spec.?tolerations.orValue([])
  - name: labelKey
    expression: r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'
  - name: labelValue
    expression: r'^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'
  validations:
  - expression: >-
      variables.clusters.?fieldSelector.?matchExpressions.orValue([]).all(e,
        e.key in ['provider', 'region', 'zone'] && e.operator in ['In', 'NotIn'] && size(e.?values.orValue([])) > 0)
    message: 'spec.clusters.fieldSelector takes the keys provider, region and zone, the operators In and NotIn, and at least one value'
  - expression: >-
      variables.labelSelectors.all(s,
        s.?matchLabels.orValue({}).all(k, k.matches(variables.labelKey) && s.matchLabels[k].matches(variables.labelValue)) &&
        s.?matchExpressions.orValue([]).all(e, e.key.matches(variables.labelKey) && e.?values.orValue([]).all(v, v.matches(variables.labelValue)) &&
          (size(e.?values.orValue([])) > 0 ? e.operator in ['In', 'NotIn'] : e.operator in ['Exists', 'DoesNotExist'])))
    message: 'a labelSelector takes valid label keys and values, and In or NotIn with values, or Exists or DoesNotExist with none'
  - expression: variables.selectors.all(s, s.apiVersion.matches('^([^/]+/)?[^/]+$') && s.kind.matches('^[A-Za-z][-A-Za-z0-9]*$'))
    message: 'spec.resourceSelectors[] needs an apiVersion such as apps/v1 and a kind such as Deployment'
  - expression: request.kind.kind != 'TolerationPolicy' || size(variables.tolerations) + size(variables.spec.?wellKnown.orValue([])) > 0
    message: 'the policy adds nothing: give spec.wellKnown or spec.tolerations'
  - expression: variables.tolerations.all(t, t.?key.orValue('').matches(variables.labelKey))
    message: 'spec.tolerations[].key must be a taint''s key: one that tolerates everything would keep Pods on failed Nodes'
  - expression: variables.tolerations.all(t, !(t.key in ['node.kubernetes.io/out-of-service', 'node.cloudprovider.kubernetes.io/shutdown']))
    message: 'spec.tolerations may not tolerate out-of-service or shutdown, which mark machines that are not running: remove that entry'
  - expression: >-
      variables.tolerations.all(t,
        t.?effect.orValue('') in ['', 'NoSchedule', 'PreferNoSchedule', 'NoExecute'] &&
        (!has(t.tolerationSeconds) || t.?effect.orValue('') == 'NoExecute') &&
        (t.?operator.orValue('') == 'Exists' ? t.?value.orValue('') == '' :
          t.?operator.orValue('') in ['', 'Equal'] && t.?value.orValue('').matches(variables.labelValue)))
    message: 'spec.tolerations[] takes Equal, or Exists with no value; the effect NoSchedule, PreferNoSchedule or NoExecute; and tolerationSeconds only with NoExecute'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: toleration-failover.navarch.io
  annotations:
    navarch.io/action: Warn
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
    - apiGroups: [navarch.io]
      apiVersions: [v1alpha1]
      operations: [CREATE, UPDATE]
      resources: [tolerationpolicies]
  validations:
  - expression: >-
      object.spec.?tolerations.orValue([]).all(t, has(t.tolerationSeconds) || t.?effect.orValue('') in ['NoSchedule', 'PreferNoSchedule'] ||
        !(t.?key.orValue('') in ['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable']))
    message: 'with this toleration Pods never leave a failed Node: give it tolerationSeconds, or the effect NoSchedule'
