# The manager acts with its own rights, so a tenant's policies, bindings and rollouts must be about kinds that the tenant may write.
# That holds for editing and deleting too, which protects what an administrator has put in the namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tenant-kinds.navarch.io
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [policy.karmada.io]
      apiVersions: [v1alpha1]
      operations: [CREATE, UPDATE, DELETE]
      resources: [propagationpolicies, overridepolicies]
    - apiGroups: [navarch.io]
      apiVersions: [v1alpha1]
      operations: [CREATE, UPDATE, DELETE]
      resources: [rolloutpolicies, stagedrollouts]
    - apiGroups: [work.karmada.io]
      apiVersions: [v1alpha2]
      operations: [CREATE, UPDATE, DELETE]
      resources: [resourcebindings]
  matchConditions:
  # Whoever may do this in every namespace is no tenant.
  - name: confined
    expression: >-
      !(request.operation == 'UPDATE' ? ['update', 'patch'] : [request.operation.lowerAscii()])
      .exists(verb, authorizer.group(request.resource.group).resource(request.resource.resource).check(verb).allowed())
  - name: lacks-some-kind
    expression: "!authorizer.group('*').resource('*').namespace(request.namespace).check('update').allowed()"
  variables:
  # What the object is about, before and after.
  - name: selectors
    expression: >-
      [dyn(object), dyn(oldObject)].filter(o, o != null)
      .map(o, o.?spec.?resource.hasValue() ? dyn([o.spec.resource]) : o.?spec.?resourceSelectors.orValue([]))
  # A selector has no resource name, so this follows the usual plurals. Any other is refused, unless the role has the usual one too.
  - name: named
    expression: >-
      (variables.selectors[0] + variables.selectors[?1].orValue([]))
      .map(s, [string(s.kind).lowerAscii(), string(s.apiVersion).matches('^[^/]+/[^/]*$') ? '.' + string(s.apiVersion).split('/')[0] : ''])
      .map(k, (k[0] == 'endpoints' ? k[0] :
        k[0].matches('(s|x|z|ch|sh)$') ? k[0] + 'es' :
        k[0].matches('[^aeiou]y$') ? k[0].substring(0, size(k[0]) - 1) + 'ies' : k[0] + 's') + k[1])
  # An OverridePolicy with no selector covers the kinds in pkg/internal/pipeline/claim/eligible.go. No namespaced policy matches the cluster-scoped ones.
  - name: left0
    expression: >-
      variables.named.filter(r, !(r in ['namespaces', 'customresourcedefinitions.apiextensions.k8s.io',
        'clusterroles.rbac.authorization.k8s.io', 'clusterrolebindings.rbac.authorization.k8s.io'])) +
      (variables.selectors.all(list, size(list) > 0) ? [] : [
        'configmaps', 'persistentvolumeclaims', 'pods', 'replicationcontrollers', 'secrets', 'services', 'serviceaccounts',
        'daemonsets.apps', 'deployments.apps', 'replicasets.apps', 'statefulsets.apps', 'horizontalpodautoscalers.autoscaling',
        'cronjobs.batch', 'jobs.batch', 'ingresses.networking.k8s.io', 'networkpolicies.networking.k8s.io', 'poddisruptionbudgets.policy'])
  - name: refusal
    expression: >-
      'this ' + request.kind.kind + ' is about a kind that you may not write: select other kinds, or ask an administrator. It takes the right to update '
  # Kubernetes allows two authorization checks in an expression, and 28 in a policy. So the resources are taken two at a time.
  - {name: pair0, expression: 'size(variables.left0) == 0 ? variables.left0 : variables.left0.min() == variables.left0.max() ? [variables.left0[0]] : [variables.left0.min(), variables.left0.max()]'}
  - {name: left1, expression: 'variables.left0.filter(r, !(r in variables.pair0))'}
  - {name: pair1, expression: 'size(variables.left1) == 0 ? variables.left1 : variables.left1.min() == variables.left1.max() ? [variables.left1[0]] : [variables.left1.min(), variables.left1.max()]'}
  - {name: left2, expression: 'variables.left1.filter(r, !(r in variables.pair1))'}
  - {name: pair2, expression: 'size(variables.left2) == 0 ? variables.left2 : variables.left2.min() == variables.left2.max() ? [variables.left2[0]] : [variables.left2.min(), variables.left2.max()]'}
  - {name: left3, expression: 'variables.left2.filter(r, !(r in variables.pair2))'}
  - {name: pair3, expression: 'size(variables.left3) == 0 ? variables.left3 : variables.left3.min() == variables.left3.max() ? [variables.left3[0]] : [variables.left3.min(), variables.left3.max()]'}
  - {name: left4, expression: 'variables.left3.filter(r, !(r in variables.pair3))'}
  - {name: pair4, expression: 'size(variables.left4) == 0 ? variables.left4 : variables.left4.min() == variables.left4.max() ? [variables.left4[0]] : [variables.left4.min(), variables.left4.max()]'}
  - {name: left5, expression: 'variables.left4.filter(r, !(r in variables.pair4))'}
  - {name: pair5, expression: 'size(variables.left5) == 0 ? variables.left5 : variables.left5.min() == variables.left5.max() ? [variables.left5[0]] : [variables.left5.min(), variables.left5.max()]'}
  - {name: left6, expression: 'variables.left5.filter(r, !(r in variables.pair5))'}
  - {name: pair6, expression: 'size(variables.left6) == 0 ? variables.left6 : variables.left6.min() == variables.left6.max() ? [variables.left6[0]] : [variables.left6.min(), variables.left6.max()]'}
  - {name: left7, expression: 'variables.left6.filter(r, !(r in variables.pair6))'}
  - {name: pair7, expression: 'size(variables.left7) == 0 ? variables.left7 : variables.left7.min() == variables.left7.max() ? [variables.left7[0]] : [variables.left7.min(), variables.left7.max()]'}
  - {name: left8, expression: 'variables.left7.filter(r, !(r in variables.pair7))'}
  - {name: pair8, expression: 'size(variables.left8) == 0 ? variables.left8 : variables.left8.min() == variables.left8.max() ? [variables.left8[0]] : [variables.left8.min(), variables.left8.max()]'}
  - {name: left9, expression: 'variables.left8.filter(r, !(r in variables.pair8))'}
  - {name: pair9, expression: 'size(variables.left9) == 0 ? variables.left9 : variables.left9.min() == variables.left9.max() ? [variables.left9[0]] : [variables.left9.min(), variables.left9.max()]'}
  - {name: left10, expression: 'variables.left9.filter(r, !(r in variables.pair9))'}
  - {name: pair10, expression: 'size(variables.left10) == 0 ? variables.left10 : variables.left10.min() == variables.left10.max() ? [variables.left10[0]] : [variables.left10.min(), variables.left10.max()]'}
  - {name: left11, expression: 'variables.left10.filter(r, !(r in variables.pair10))'}
  - {name: pair11, expression: 'size(variables.left11) == 0 ? variables.left11 : variables.left11.min() == variables.left11.max() ? [variables.left11[0]] : [variables.left11.min(), variables.left11.max()]'}
  - {name: left12, expression: 'variables.left11.filter(r, !(r in variables.pair11))'}
  validations:
  - expression: variables.pair0.all(r, authorizer.group(r.split('.', 2)[?1].orValue('')).resource(r.split('.')[0]).namespace(request.namespace).check('update').allowed())
    reason: Forbidden
    messageExpression: variables.refusal + variables.pair0.join(' and ')
  - expression: variables.pair1.all(r, authorizer.group(r.split('.', 2)[?1].orValue('')).resource(r.split('.')[0]).namespace(request.namespace).check('update').allowed())
    reason: Forbidden
    messageExpression: variables.refusal + variables.pair1.join(' and ')
  - expression: variables.pair2.all(r, authorizer.group(r.split('.', 2)[?1].orValue('')).resource(r.split('.')[0]).namespace(request.namespace).check('update').allowed())
    reason: Forbidden
    messageExpression: variables.refusal + variables.pair2.join(' and ')
  - expression: variables.pair3.all(r, authorizer.group(r.split('.', 2)[?1].orValue('')).resource(r.split('.')[0]).namespace(request.namespace).check('update').allowed())
    reason: Forbidden
    messageExpression: variables.refusal + variables.pair3.join(' and ')
  - expression: variables.pair4.all(r, authorizer.group(r.split('.', 2)[?1].orValue('')).resource(r.split('.')[0]).namespace(request.namespace).check('update').allowed())
    reason: Forbidden
    messageExpression: variables.refusal + variables.pair4.join(' and ')
  - expression: variables.pair5.all(r, authorizer.group(r.split('.', 2)[?1].orValue('')).resource(r.split('.')[0]).namespace(request.namespace).check('update').allowed())
    reason: Forbidden
    messageExpression: variables.refusal + variables.pair5.join(' and ')
  - expression: variables.pair6.all(r, authorizer.group(r.split('.', 2)[?1].orValue('')).resource(r.split('.')[0]).namespace(request.namespace).check('update').allowed())
    reason: Forbidden
    messageExpression: variables.refusal + variables.pair6.join(' and ')
  - expression: variables.pair7.all(r, authorizer.group(r.split('.', 2)[?1].orValue('')).resource(r.split('.')[0]).namespace(request.namespace).check('update').allowed())
    reason: Forbidden
    messageExpression: variables.refusal + variables.pair7.join(' and ')
  - expression: variables.pair8.all(r, authorizer.group(r.split('.', 2)[?1].orValue('')).resource(r.split('.')[0]).namespace(request.namespace).check('update').allowed())
    reason: Forbidden
    messageExpression: variables.refusal + variables.pair8.join(' and ')
  - expression: variables.pair9.all(r, authorizer.group(r.split('.', 2)[?1].orValue('')).resource(r.split('.')[0]).namespace(request.namespace).check('update').allowed())
    reason: Forbidden
    messageExpression: variables.refusal + variables.pair9.join(' and ')
  - expression: variables.pair10.all(r, authorizer.group(r.split('.', 2)[?1].orValue('')).resource(r.split('.')[0]).namespace(request.namespace).check('update').allowed())
    reason: Forbidden
    messageExpression: variables.refusal + variables.pair10.join(' and ')
  - expression: variables.pair11.all(r, authorizer.group(r.split('.', 2)[?1].orValue('')).resource(r.split('.')[0]).namespace(request.namespace).check('update').allowed())
    reason: Forbidden
    messageExpression: variables.refusal + variables.pair11.join(' and ')
  - expression: size(variables.left12) == 0
    reason: Forbidden
    message: 'a tenant''s policy can select at most 24 kinds, those before an edit included: split it in two'
