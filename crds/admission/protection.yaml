apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: deletion-protection.navarch.io
spec:
  matchConstraints:
    objectSelector:
      matchLabels:
        resourcetemplate.karmada.io/deletion-protected: Always
    resourceRules:
    - apiGroups: ['*']
      apiVersions: ['*']
      operations: [DELETE]
      resources: ['*']
  validations:
  - expression: 'false'
    reason: Forbidden
    message: 'This resource is protected by the label resourcetemplate.karmada.io/deletion-protected: remove the label to delete it'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: acts-on-the-hub.navarch.io
  annotations:
    navarch.io/action: Warn
    navarch.io/hub-mode: dedicated
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
    - apiGroups: [apiregistration.k8s.io, apiextensions.k8s.io]
      apiVersions: [v1]
      operations: [CREATE]
      resources: [apiservices, customresourcedefinitions]
  validations:
  - expression: '!object.spec.?service.hasValue() && object.spec.?conversion.?strategy.orValue("") != "Webhook"'
    message: 'the hub itself will call this object''s Service, which does not run here: to send it to members only, put it in a Work'
---
# Deleting a CRD deletes its objects, and admission is not asked about those. The parameters are the control plane's namespaces.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: own-crds.navarch.io
spec:
  paramKind: {apiVersion: v1, kind: Namespace}
  matchConstraints:
    objectSelector:
      matchLabels:
        app.kubernetes.io/managed-by: navarch
        karmada.io/system: "true"
    resourceRules:
    - apiGroups: [apiextensions.k8s.io]
      apiVersions: [v1]
      operations: [DELETE]
      resources: [customresourcedefinitions]
  validations:
  - expression: "!params.metadata.name.startsWith('karmada-es-') || has(params.metadata.deletionTimestamp)"
    reason: Forbidden
    messageExpression: >-
      'Navarch needs this CRD while it has members, such as ' + params.metadata.name.substring(11) + ': run `navarch unjoin` for each of them first'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: execution-namespaces.navarch.io
spec:
  matchConstraints:
    objectSelector:
      matchLabels:
        karmada.io/system: "true"
    resourceRules:
    - apiGroups: ['']
      apiVersions: [v1]
      operations: [DELETE]
      resources: [namespaces]
  validations:
  - expression: >-
      !oldObject.metadata.name.startsWith('karmada-es-') || has(oldObject.metadata.deletionTimestamp) ||
      oldObject.metadata.?annotations[?'navarch.io/withdraw'].hasValue()
    reason: Forbidden
    message: >-
      this namespace holds the Works of a member: run `navarch unjoin` to remove the member. If it has no Cluster any more,
      annotate the namespace with navarch.io/withdraw=true first
