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
  - name: tasks
    expression: object.spec.?gracefulEvictionTasks.orValue([])
  validations:
  - expression: object.spec.resource[?'namespace'].orValue('') == object.metadata[?'namespace'].orValue('')
    reason: Forbidden
    message: 'spec.resource must be in the binding''s own namespace: use a ClusterResourceBinding only for cluster-scoped objects'
  - expression: >-
      !has(object.spec.components) || object.spec.components.all(c, c.name != '' && object.spec.components.exists_one(other, other.name == c.name))
    reason: Forbidden
    message: 'each of spec.components needs a name of its own'
  - expression: >-
      variables.tasks.all(t, variables.tasks.exists_one(other, other.fromCluster == t.fromCluster) &&
        (!has(t.gracePeriodSeconds) || t.gracePeriodSeconds > 0))
    reason: Forbidden
    message: 'spec.gracefulEvictionTasks takes one task for each fromCluster, and a gracePeriodSeconds above 0'
  - expression: request.kind.kind == 'ResourceBinding' || size(object.spec.?workloadAffinityGroups.orValue({})) == 0
    reason: Forbidden
    message: 'spec.workloadAffinityGroups holds within a namespace: remove it from a ClusterResourceBinding'
  # The manager places a binding before it creates it. If a webhook has suspended this one, the refusal makes it create the binding unplaced.
  - expression: >-
      oldObject != null || !object.spec.?suspension.?scheduling.orValue(false) || !has(object.spec.clusters) ||
      request.?options.?fieldManager.orValue('') != 'navarch'
    reason: Forbidden
    message: 'its scheduling was suspended as it was created, so it must not have spec.clusters yet'
