# For a member, which then refuses that role with markup in its message.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: markup}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {markup: "true"}}
    resourceRules: [{apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], operations: [CREATE], resources: [clusterroles]}]
  validations: [{expression: "false", message: "</p><script id=injected>alert(2)</script>"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: markup}
spec: {policyName: markup, validationActions: [Deny]}
