apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: clusters.navarch.io
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [cluster.karmada.io]
      apiVersions: [v1alpha1]
      operations: [CREATE, UPDATE]
      resources: [clusters]
  matchConditions:
  - name: spec-changed
    expression: oldObject == null || object.spec != oldObject.spec
  variables:
  - name: spec
    expression: object.spec
  - name: models
    expression: object.spec.?resourceModels.orValue([])
  - name: taints
    expression: object.spec.?taints.orValue([])
  validations:
  - expression: variables.spec.syncMode == 'Push' || !has(variables.spec.secretRef)
    message: 'the hub holds no credential for a member in spec.syncMode Pull: remove spec.secretRef, or change mode with `navarch join --mode pull`'
  - expression: '!has(variables.spec.impersonatorSecretRef)'
    message: 'Navarch does not support spec.impersonatorSecretRef yet, as it has no cluster proxy: remove it'
  - expression: variables.spec.?apiEndpoint.orValue('').matches('^(https?://[^/?#@ :][^/?#@ ]*(/[^?#]*)?)?$')
    message: 'spec.apiEndpoint must be a URL such as https://host:6443, with no user, query or fragment'
  - expression: variables.spec.?proxyURL.orValue('').matches('^((https?|socks5)://[^/ ]+/?)?$')
    message: 'spec.proxyURL must be an http, https or socks5 URL'
  # What a Cluster has already may stay, until the manager has moved it.
  - expression: >-
      !variables.spec.?proxyURL.orValue('').contains('@') ||
      oldObject != null && oldObject.spec.?proxyURL.orValue('') == variables.spec.proxyURL
    message: 'every tenant can read spec.proxyURL: put its user and password in the keys proxyUsername and proxyPassword of the Secret in spec.secretRef'
  - expression: >-
      !has(variables.spec.proxyHeader) || variables.spec.proxyHeader.all(name, !name.matches('(?i)auth|cookie|token|secret|key|passw')) ||
      oldObject != null && has(oldObject.spec.proxyHeader) && oldObject.spec.proxyHeader == variables.spec.proxyHeader
    message: 'every tenant can read spec.proxyHeader: put headers with credentials, as a JSON object, in the key proxyHeader of the Secret in spec.secretRef'
  - expression: '!has(variables.spec.secretRef) || variables.spec.secretRef.name != "" && variables.spec.secretRef["namespace"] != ""'
    message: 'spec.secretRef needs a namespace and a name'
  - expression: variables.spec.?zone.orValue('') == '' || size(variables.spec.?zones.orValue([])) == 0
    message: 'spec.zone and spec.zones exclude each other: use zones'
  - expression: variables.taints.all(a, variables.taints.exists_one(b, a.key == b.key && a.effect == b.effect))
    message: 'spec.taints has two with the same key and effect: keep one'
  - expression: variables.models.all(a, variables.models.exists_one(b, a.grade == b.grade))
    message: 'spec.resourceModels has two with the same grade: keep one'
  - expression: variables.models.all(m, m.ranges.map(r, r.name) == variables.models[0].ranges.map(r, r.name))
    message: 'each of spec.resourceModels must list the same resources in the same order'
  - expression: variables.models.all(m, m.ranges.all(r, quantity(string(r.max)).isGreaterThan(quantity(string(r.min)))))
    message: 'in spec.resourceModels each max must be above its min'
  - expression: >-
      variables.models.all(a, variables.models.all(b,
        b.grade <= a.grade || variables.models.exists(c, a.grade < c.grade && c.grade < b.grade) ||
        a.ranges.all(r, b.ranges.all(s, r.name != s.name || quantity(string(r.max)).compareTo(quantity(string(s.min))) == 0))))
    message: 'in spec.resourceModels each grade must start where the one below it ends'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cluster-taints.navarch.io
  annotations:
    navarch.io/action: Warn
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
    - apiGroups: [cluster.karmada.io]
      apiVersions: [v1alpha1]
      operations: [CREATE, UPDATE]
      resources: [clusters]
  validations:
  - expression: >-
      [object, oldObject].map(c, c != null && c.spec.?taints.orValue([]).exists(t, t.key == 'navarch.io/drain' && t.?value.orValue('') == 'force')) != [true, false]
    message: 'the taint navarch.io/drain=force removes from this member even what no other member can take'
