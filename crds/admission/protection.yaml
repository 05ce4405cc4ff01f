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
