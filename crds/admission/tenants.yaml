# For users with more than the role navarch:tenant, such as every right in one namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: binding-marks.navarch.io
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [work.karmada.io]
      apiVersions: [v1alpha2]
      operations: [CREATE, UPDATE]
      resources: [resourcebindings]
  matchConditions:
  # Whoever may write every member's Works can do all this and more.
  - name: confined
    expression: "!authorizer.group('work.karmada.io').resource('works').check('create').allowed()"
  variables:
  - name: forged
    expression: >-
      object.metadata.?labels.orValue({}).filter(k,
        (k.startsWith('resourcebinding.karmada.io/') || k.endsWith('.karmada.io/permanent-id')) &&
        (oldObject == null || oldObject.metadata.?labels[?k] != optional.of(object.metadata.labels[k]))) +
      object.metadata.?annotations.orValue({}).filter(k,
        (k.startsWith('propagationpolicy.karmada.io/') || k.startsWith('clusterpropagationpolicy.karmada.io/') || k == 'navarch.io/pod-details') &&
        (oldObject == null || oldObject.metadata.?annotations[?k] != optional.of(object.metadata.annotations[k])))
  validations:
  - expression: size(variables.forged) == 0
    reason: Forbidden
    messageExpression: '"only Navarch sets " + variables.forged[0] + " on a binding: leave it out, or keep its value"'
  # The other rules for bindings spare one that is being deleted.
  - expression: oldObject == null || object.spec.resource == oldObject.spec.resource
    reason: Forbidden
    message: 'spec.resource cannot be changed: make another binding'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: member-namespace.navarch.io
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [navarch.io]
      apiVersions: [v1alpha1]
      operations: [CREATE]
      resources: [members]
  validations:
  - expression: request.namespace.startsWith('karmada-es-')
    reason: Forbidden
    message: 'a Member belongs in an execution namespace, where Navarch makes it: to add a member, run `navarch join`'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rollout-records.navarch.io
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [navarch.io]
      apiVersions: [v1alpha1]
      operations: [CREATE]
      resources: [stagedrollouts, rolloutrevisions]
    - apiGroups: [navarch.io]
      apiVersions: [v1alpha1]
      operations: [UPDATE]
      resources: [stagedrollouts/status]
  validations:
  - expression: authorizer.group('work.karmada.io').resource('works').check('create').allowed()
    reason: Forbidden
    message: 'only Navarch keeps the record of a rollout: steer it with `navarch rollout`'
