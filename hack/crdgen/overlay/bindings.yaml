- crds: [work.karmada.io_resourcebindings, work.karmada.io_clusterresourcebindings]
  fields:
    .: Where one object is placed, and what each member reports of it.
    spec.resource: The template on the hub.
    spec.clusters: The members that get the object, with their replicas.
    spec.suspension.scheduling: Keeps the placement as it is.
    spec.rescheduleTriggeredAt: Has it placed afresh, once for each new value.
    spec.gracefulEvictionTasks: Members that keep an old copy until those in spec.clusters are healthy.
    spec.gracefulEvictionTasks.[].suppressDeletion: True keeps the old copy whatever happens, and false removes it now.
    spec.gracefulEvictionTasks.[].gracePeriodSeconds: After this long a warning says that the old copy is still there. Empty means 600.
    status.aggregatedStatus: One entry for each member.
