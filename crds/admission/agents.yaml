# What RBAC cannot say of an agent. It is known by its rights, since a supplied kubeconfig may have any user:
# it may report on the Member of a namespace, and may not create Works there.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: agent-works.navarch.io
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [work.karmada.io]
      apiVersions: [v1alpha1]
      operations: [UPDATE]
      resources: [works]
  matchConditions:
  - name: by-an-agent
    expression: >-
      !authorizer.group('work.karmada.io').resource('works').namespace(request.namespace).check('create').allowed() &&
      authorizer.group('navarch.io').resource('members').subresource('status').namespace(request.namespace).check('update').allowed()
  variables:
  - {name: new, expression: object.metadata}
  - {name: old, expression: oldObject.metadata}
  - {name: id, expression: '"work.karmada.io/permanent-id"'}
  - {name: labels, expression: 'variables.new.?labels.orValue({})'}
  - {name: oldLabels, expression: 'variables.old.?labels.orValue({})'}
  - {name: text, expression: '"%s".format([variables.new.?managedFields.orValue([])])'}
  validations:
  - expression: >-
      object.spec.?workload.?manifests.orValue([]) == oldObject.spec.?workload.?manifests.orValue([]) &&
      object.spec.?suspendDispatching == oldObject.spec.?suspendDispatching &&
      object.spec.?preserveResourcesOnDeletion == oldObject.spec.?preserveResourcesOnDeletion &&
      variables.new.?annotations.orValue({}) == variables.old.?annotations.orValue({}) &&
      variables.new.?ownerReferences.orValue([]) == variables.old.?ownerReferences.orValue([]) &&
      variables.labels.all(k, k == variables.id || k in variables.oldLabels) &&
      variables.oldLabels.all(k, k == variables.id && variables.oldLabels[k] == '' || k in variables.labels && variables.labels[k] == variables.oldLabels[k]) &&
      variables.new.?finalizers.orValue([]).filter(f, f != 'karmada.io/execution-controller') ==
        variables.old.?finalizers.orValue([]).filter(f, f != 'karmada.io/execution-controller') &&
      size(variables.text) <= 65536 && size(variables.text.findAll('[\\[{]')) <= 9000
    reason: Forbidden
    message: 'an agent may only give a Work its ID, and add or remove its own finalizer'
---
# Go reads JSON to a depth of 10,000, so one status nested nearly that deep would make every list of Works unreadable.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: agent-work-status.navarch.io
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [work.karmada.io]
      apiVersions: [v1alpha1]
      operations: [UPDATE]
      resources: [works/status]
  matchConditions:
  - name: by-an-agent
    expression: >-
      !authorizer.group('work.karmada.io').resource('works').namespace(request.namespace).check('create').allowed() &&
      authorizer.group('navarch.io').resource('members').subresource('status').namespace(request.namespace).check('update').allowed()
  variables:
  - {name: text, expression: '"%s".format([object.?status.orValue({})])'}
  validations:
  - expression: size(variables.text) <= 524288 && size(variables.text.findAll('[\\[{]')) <= 9000
    messageExpression: '"the report from " + request.namespace.substring(11) + " is too large: the status of a Work holds at most 512 KiB, in 9,000 objects and lists"'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: agent-cluster-status.navarch.io
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [cluster.karmada.io]
      apiVersions: [v1alpha1]
      operations: [UPDATE]
      resources: [clusters/status]
  matchConditions:
  - name: of-a-pull-member
    expression: object.spec.syncMode == 'Pull'
  variables:
  - {name: conditions, expression: 'object.?status.?conditions.orValue([])'}
  - {name: hubs, expression: "['Ready', 'FailoverStopped']"}
  - {name: byTheHub, expression: "authorizer.group('cluster.karmada.io').resource('clusters').name(request.name).check('update').allowed()"}
  validations:
  # The hub must have room left to add its own conditions.
  - expression: >-
      size(variables.conditions.filter(c, !(c.type in variables.hubs))) <= 14 && variables.hubs.all(t, size(variables.conditions.filter(c, c.type == t)) <= 1) &&
      variables.conditions.all(c, size(c.message) <= 4096 && size(c.reason) <= 128) &&
      size(object.?status.?kubernetesVersion.orValue('')) <= 128
    messageExpression: >-
      "the report from " + object.metadata.name + " is too large: a Cluster holds Ready, FailoverStopped and 14 other conditions, each with a message of at most 4,096 characters, and a version of 128"
  - expression: >-
      size(bytes("%s%s".format([object.?status.?apiEnablements.orValue([]), object.?status.?resourceSummary.orValue({})]))) <= 524288
    messageExpression: '"the report from " + object.metadata.name + " is too large: a Cluster holds at most 512 KiB of APIs and totals"'
  - expression: >-
      object.?status.?remedyActions.orValue([]) == oldObject.?status.?remedyActions.orValue([]) || variables.byTheHub
    reason: Forbidden
    message: 'status.remedyActions is the hub''s to write, not an agent''s'
  # That time decides which members count as one outage. The manager corrects it when Ready changes.
  - expression: >-
      variables.conditions.filter(c, c.type == 'Ready').all(c, oldObject.?status.?conditions.orValue([]).all(o,
        o.type != 'Ready' || o.status != c.status || timestamp(o.lastTransitionTime) == timestamp(c.lastTransitionTime))) || variables.byTheHub
    reason: Forbidden
    message: 'an agent may change the lastTransitionTime of Ready only along with its status'
---
# Policies' status is made of every member's report, and the scheduler's work grows with a summary's.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: agent-member-status.navarch.io
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [navarch.io]
      apiVersions: [v1alpha1]
      operations: [UPDATE]
      resources: [members/status]
  matchConditions:
  - name: of-a-pull-member
    expression: '"navarch.io/hub" in object.metadata.?annotations.orValue({})'
  variables:
  - {name: conditions, expression: 'object.?status.?nodeLifecycle.?conditions.orValue([])'}
  - {name: pools, expression: 'object.?status.?capacity.?pools.orValue([])'}
  validations:
  - expression: >-
      size(variables.conditions) <= 8 && variables.conditions.all(c, size(c.message) <= 1024 && size(c.reason) <= 128) &&
      object.?status.?tolerations.?policies.orValue([]).all(p, p.?problems.orValue([]).all(text, size(text) <= 2048))
    messageExpression: >-
      "the report from " + object.metadata.name + " is too large: a Member holds 8 conditions with messages of at most 1,024 characters, and problems of 2,048"
  - expression: >-
      variables.pools.map(p, size(p.groups)).sum() <= 256 &&
      variables.pools.all(p, size(p.?taints.orValue([])) <= 32 && p.groups.all(g, size(g.?free.orValue({})) <= 32 && g.count <= 1000000))
    messageExpression: >-
      "the report from " + object.metadata.name + " is too large: a summary holds 256 groups of Nodes, each with at most 32 taints, 32 resources and a million Nodes"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: agent-leases.navarch.io
spec:
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: navarch.io/agent-of, operator: Exists}]
    resourceRules:
    - apiGroups: [coordination.k8s.io]
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [leases]
  validations:
  - expression: >-
      object.metadata.?labels == oldObject.metadata.?labels && object.metadata.?annotations == oldObject.metadata.?annotations &&
      object.metadata.?finalizers == oldObject.metadata.?finalizers && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
      size("%s%s".format([object.spec, object.metadata.?managedFields.orValue([])])) <= 8192 ||
      authorizer.requestResource.check('delete').allowed()
    reason: Forbidden
    message: 'an agent may only renew its Lease'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: agent-requests.navarch.io
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [certificates.k8s.io]
      apiVersions: [v1]
      operations: [CREATE]
      resources: [certificatesigningrequests]
  variables:
  - name: users
    expression: >-
      ([request.userInfo.username] + request.userInfo.?groups.orValue([]).filter(g, g.startsWith('system:bootstrappers:')).map(g, g.substring(21))).filter(u, u.startsWith('navarch:agent:'))
  validations:
  - expression: >-
      variables.users.all(u, object.metadata.name == 'navarch-agent-' + u.split(':')[2] && !has(object.metadata.finalizers) && !has(object.metadata.ownerReferences) &&
        object.spec.signerName == 'kubernetes.io/kube-apiserver-client')
    reason: Forbidden
    message: 'an agent has one certificate request, named navarch-agent-<its cluster>, for the signer kubernetes.io/kube-apiserver-client'
