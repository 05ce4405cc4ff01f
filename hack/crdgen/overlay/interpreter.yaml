- crds: [config.karmada.io_resourceinterpretercustomizations]
  fields:
    .: Lua scripts that say how the objects of one kind are read and edited. Try them with `navarch interpret`.
    spec.target: The kind, in the version that the hub prefers.
    spec.target.apiVersion:
      description: The kind's group and version, such as apps/v1.
      maxLength: 317
      pattern: ^([a-z0-9][-a-z0-9.]*/)?[a-z][-a-z0-9]*$
    spec.target.kind:
      description: The kind, such as Deployment.
      maxLength: 63
      pattern: ^[A-Za-z][-A-Za-z0-9]*$
    spec.customizations: Each script replaces the kind's rule for that operation only.
    spec.customizations.replicaResource: GetReplicas(obj) returns the replica count, and what one replica requires or nil.
    spec.customizations.componentResource: GetComponents(obj) returns a list of components, which are placed together.
    spec.customizations.replicaRevision: ReviseReplica(obj, replicas) returns the object with a member's share.
    spec.customizations.retention: Retain(desired, observed) returns the object to apply over the member's.
    spec.customizations.statusReflection: ReflectStatus(observed) returns the status that goes to the hub.
    spec.customizations.statusAggregation: AggregateStatus(obj, items) returns the template with its status.
    spec.customizations.healthInterpretation: InterpretHealth(observed) returns true or false.
    spec.customizations.dependencyInterpretation: GetDependencies(obj) returns a list of the objects that follow it.
    spec.customizations.replicaResource.luaScript: &script {minLength: 1, maxLength: 65536}
    spec.customizations.componentResource.luaScript: *script
    spec.customizations.replicaRevision.luaScript: *script
    spec.customizations.retention.luaScript: *script
    spec.customizations.statusReflection.luaScript: *script
    spec.customizations.statusAggregation.luaScript: *script
    spec.customizations.healthInterpretation.luaScript: *script
    spec.customizations.dependencyInterpretation.luaScript: *script
