# SIG Multicluster's kind. Other programs may write it too, so nothing is added to its rules.
- crds: [multicluster.x-k8s.io_clusterprofiles]
  columns:
  - {name: Manager, type: string, jsonPath: .spec.clusterManager.name}
  - {name: Version, type: string, jsonPath: .status.version.kubernetes}
  - {name: Healthy, type: string, jsonPath: '.status.conditions[?(@.type=="ControlPlaneHealthy")].status'}
  - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
  fields:
    .: A member as SIG Multicluster's inventory API describes it. Navarch writes those in navarch-system; edit the Cluster instead.
    status.properties: The member's ID, region, zones, provider and sync mode.
    status.accessProviders: The address and CA of a push member's API server. It holds no credentials.
