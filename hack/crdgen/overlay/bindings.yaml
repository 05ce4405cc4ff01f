- crds: [work.karmada.io_resourcebindings, work.karmada.io_clusterresourcebindings]
  fields:
    .: Where one object is placed, and what each member reports of it.
    spec.resource: The template on the hub.
    spec.clusters: The members that get the object, with their replicas.
    spec.suspension.scheduling: Keeps the placement as it is.
    spec.rescheduleTriggeredAt: Divides the replicas afresh, once for each new value.
    status.aggregatedStatus: One entry for each member.
