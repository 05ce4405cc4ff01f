# Another hub may deliver to this one, where controllers may then pass the marks on to the objects that they own.
# A template that has the marks already can still be edited.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: exported-copies.navarch.io
spec:
  matchConstraints:
    objectSelector:
      matchLabels:
        karmada.io/managed: "true"
    resourceRules:
    - apiGroups: ['*']
      apiVersions: ['*']
      operations: [CREATE, UPDATE]
      resources: ['*']
  validations:
  - expression: >-
      !object.metadata.?annotations[?'navarch.io/hub'].hasValue() ||
      !object.metadata.?labels[?'karmada.io/managed'].hasValue() ||
      has(object.metadata.ownerReferences) ||
      request.?options.?fieldManager.orValue('') in ['navarch', 'navarch-patch', 'navarch-migrate', 'navarch-promote'] ||
      oldObject != null && oldObject.metadata.?annotations[?'navarch.io/hub'].hasValue()
    reason: Forbidden
    message: >-
      this is a copy that was exported from a member, and it has that member's share of the replicas and its overrides. As a template it would
      send them to every member. Edit the template on the hub instead. To use this file anyway, check those fields, and remove the
      annotation navarch.io/hub and the label karmada.io/managed
