apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: works.navarch.io
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [work.karmada.io]
      apiVersions: [v1alpha1]
      operations: [CREATE]
      resources: [works]
  validations:
  - expression: request.namespace.startsWith('karmada-es-')
    reason: Forbidden
    message: 'a Work is delivered only from an execution namespace: create it in karmada-es-<cluster>'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bindings.navarch.io
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [work.karmada.io]
      apiVersions: [v1alpha2]
      operations: [CREATE, UPDATE]
      resources: [resourcebindings, clusterresourcebindings]
  matchConditions:
  - name: not-being-deleted
    expression: '!has(object.metadata.deletionTimestamp)'
  variables:
  - name: unsupported
    expression: >-
      ['gracefulEvictionTasks', 'failover', 'schedulePriority', 'workloadAffinityGroups']
      .filter(field, field in object.spec && !(object.spec[field] in [dyn(false), dyn([]), dyn({})])) +
      ['clusterAffinities', 'spreadConstraints', 'workloadAffinity']
      .filter(field, object.spec.?placement[?field].orValue([]) != []).map(field, 'placement.' + field) +
      (object.spec.?placement.?replicaScheduling.?replicaDivisionPreference.orValue('') == 'Aggregated' ?
        ['placement.replicaScheduling.replicaDivisionPreference: Aggregated'] : []) +
      (object.spec.?placement.?replicaScheduling.?weightPreference.?dynamicWeight.hasValue() ?
        ['placement.replicaScheduling.weightPreference.dynamicWeight'] : [])
  validations:
  - expression: object.spec.resource[?'namespace'].orValue('') == object.metadata[?'namespace'].orValue('')
    reason: Forbidden
    message: 'spec.resource must be in the binding''s own namespace: use a ClusterResourceBinding only for cluster-scoped objects'
  - expression: size(variables.unsupported) == 0
    reason: Forbidden
    messageExpression: '"Navarch does not support spec." + variables.unsupported.join(", spec.") + " yet: remove it from the binding"'
