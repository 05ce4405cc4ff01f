- crds: [work.karmada.io_works]
  fields:
    .: Manifests for the member whose execution namespace holds this Work.
    spec.workload.manifests:
      description: Whole objects, each with apiVersion, kind and metadata.name.
      maxItems: 1000
    spec.suspendDispatching: Stops creates, updates and repairs in the member. Deletion still goes through.
    spec.preserveResourcesOnDeletion: Leaves the objects in the member when this Work is deleted.
