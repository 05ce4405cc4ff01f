apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: overridepolicies.navarch.io
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [policy.karmada.io]
      apiVersions: [v1alpha1]
      operations: [CREATE, UPDATE]
      resources: [overridepolicies, clusteroverridepolicies]
  matchConditions:
  - name: not-being-deleted
    expression: '!has(object.metadata.deletionTimestamp)'
  variables:
  - name: selectors
    expression: object.spec.?resourceSelectors.orValue([])
  # The old form is a rule too: the spec has a rule's two fields.
  - name: rules
    expression: object.spec.?overrideRules.orValue([]) + [object.spec]
  - name: affinities
    expression: variables.rules.filter(r, has(r.targetCluster)).map(r, r.targetCluster)
  - name: overriders
    expression: variables.rules.filter(r, has(r.overriders)).map(r, r.overriders)
  - name: labelSelectors
    expression: (variables.affinities + variables.selectors).filter(s, has(s.labelSelector)).map(s, s.labelSelector)
  - name: labelKey
    expression: r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'
  - name: labelValue
    expression: r'^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'
  - name: pointer
    expression: r'^/([^~]|~[01])*$'
  validations:
  - expression: request.kind.kind != 'OverridePolicy' || variables.selectors.all(s, s.?namespace.orValue('') in ['', request.namespace])
    reason: Forbidden
    message: 'spec.resourceSelectors[].namespace must be the policy''s own: leave it out, or use a ClusterOverridePolicy'
  - expression: request.kind.kind != 'OverridePolicy' || variables.selectors.all(s, !s.apiVersion.startsWith('rbac.authorization.k8s.io/'))
    reason: Forbidden
    message: 'an OverridePolicy may not select RBAC kinds, as it could grant rights that its author lacks: write a template for each member, or use a ClusterOverridePolicy'
  - expression: variables.selectors.all(s, s.apiVersion.matches('^([^/]+/)?[^/]+$') && s.kind != '')
    reason: Forbidden
    message: 'spec.resourceSelectors[] needs an apiVersion such as apps/v1 and a kind such as Deployment'
  - expression: >-
      size(variables.rules) == 1 ||
      !has(object.spec.targetCluster) && (!has(object.spec.overriders) || object.spec.overriders.all(k, size(object.spec.overriders[k]) == 0))
    reason: Forbidden
    message: 'spec.overrideRules excludes spec.targetCluster and spec.overriders: move those into a rule'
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
      variables.overriders.all(o, o.?labelsOverrider.orValue([]).all(l,
        l.value.all(k, k.matches(variables.labelKey) && l.value[k].matches(variables.labelValue))))
    reason: Forbidden
    message: 'a labelsOverrider has a key or value that no label can have: use at most 63 letters, digits, "-", "_" and "."'
  - expression: variables.overriders.all(o, o.?annotationsOverrider.orValue([]).all(a, a.value.all(k, k.lowerAscii().matches(variables.labelKey))))
    reason: Forbidden
    message: 'an annotationsOverrider has a key that no annotation can have: use at most 63 letters, digits, "-", "_" and ".", after an optional domain and "/"'
  - expression: >-
      variables.overriders.all(o,
        o.?imageOverrider.orValue([]).all(i, !has(i.predicate) || i.predicate.path.matches(variables.pointer)) &&
        o.?plaintext.orValue([]).all(p, p.path.startsWith('/')) &&
        o.?fieldOverrider.orValue([]).all(f, f.fieldPath.matches(variables.pointer) &&
          (f.?json.orValue([]) + f.?yaml.orValue([])).all(p, p.subPath.matches(variables.pointer))))
    reason: Forbidden
    message: 'each path, fieldPath and subPath must be a JSON pointer, such as /spec/replicas: begin it with "/", and within a key write "/" as ~1 and "~" as ~0'
  - expression: variables.overriders.all(o, o.?fieldOverrider.orValue([]).all(f, size(f.?json.orValue([])) == 0 || size(f.?yaml.orValue([])) == 0))
    reason: Forbidden
    message: 'a fieldOverrider has both json and yaml: keep the one that its string is written in'
  - expression: >-
      variables.overriders.all(o, o.?fieldOverrider.orValue([]).all(f,
        (f.?json.orValue([]) + f.?yaml.orValue([])).all(p, has(p.value) == (p.operator != 'remove'))))
    reason: Forbidden
    message: 'in a fieldOverrider, add and replace need a value, and remove takes none'
  - expression: >-
      variables.overriders.all(o, o.?plaintext.orValue([]).all(p, !(p.path in ['/kind', '/metadata/name', '/metadata/namespace'])))
    reason: Forbidden
    message: 'an override may not change an object''s name, namespace or kind (/metadata/name, /metadata/namespace, /kind): make a template of its own for that member'
