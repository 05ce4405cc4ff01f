{{- if eq .Values.hub.mode "host" }}
# On its host the manager is a ServiceAccount, which the FlowSchema from `navarch init` cannot name. Init makes the priority level.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: navarch-manager-service-account
  labels: {app.kubernetes.io/name: navarch, karmada.io/system: "true"}
spec:
  priorityLevelConfiguration: {name: navarch-manager}
  matchingPrecedence: 2000
  distinguisherMethod: {type: ByNamespace}
  rules:
  - subjects: [{kind: ServiceAccount, serviceAccount: {name: navarch-manager, namespace: {{ quote .Release.Namespace }}}}]
    resourceRules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}]
    nonResourceRules: [{verbs: ["*"], nonResourceURLs: ["*"]}]
{{- end }}
