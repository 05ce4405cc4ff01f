- crds: [cluster.karmada.io_clusters]
  columns:
  - {name: Version, type: string, jsonPath: .status.kubernetesVersion}
  - {name: Mode, type: string, jsonPath: .spec.syncMode}
  - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
  - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
  - {name: Zones, type: string, jsonPath: .spec.zones, priority: 1}
  - {name: Region, type: string, jsonPath: .spec.region, priority: 1}
  - {name: Provider, type: string, jsonPath: .spec.provider, priority: 1}
  - {name: API-Endpoint, type: string, jsonPath: .spec.apiEndpoint, priority: 1}
  - {name: Proxy-URL, type: string, jsonPath: .spec.proxyURL, priority: 1}
  fields:
    .:
      description: A member of the fleet. `navarch join` makes one.
      x-kubernetes-validations:
      - rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,46}[a-z0-9])?$')
        message: a Cluster's name must be at most 48 lower-case letters, digits and hyphens, with no hyphen at either end
    # Other programs write conditions here, for a ClusterTaintPolicy or a Remedy to act on, and many give no reason.
    status.conditions.[]: {required: [lastTransitionTime, status, type]}
    status.conditions.[].reason: {minLength: 0, pattern: ''}
    spec.id: The UID of the member's kube-system namespace.
    spec.syncMode: Push, in which the hub dials the member, or Pull, in which the member's agent dials the hub.
    spec.apiEndpoint: The URL of the member's API server.
    spec.secretRef: The hub Secret with the keys token and caBundle.
    spec.insecureSkipTLSVerification: Does not check the member's certificate.
    spec.proxyURL: An http, https or socks5 proxy before the member.
    spec.proxyHeader: Headers for the proxy's CONNECT request.
    spec.provider: &label
      maxLength: 63
      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
    spec.region: *label
    spec.zone: *label
    spec.zones: {maxItems: 100}
    spec.zones.[]: *label
    spec.taints:
      description: Keep new workloads away unless their policy tolerates them.
      maxItems: 100
    spec.taints.[].key:
      maxLength: 317
      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
    spec.taints.[].value: *label
    spec.taints.[].effect: {enum: [NoSchedule, PreferNoSchedule, NoExecute]}
    spec.resourceModels.[].ranges: {minItems: 1, maxItems: 8}
    spec.resourceModels:
      description: The grades by which status.resourceSummary.allocatableModelings counts Nodes.
      maxItems: 32
      default:
      - {grade: 0, ranges: [{name: cpu, min: "0", max: "1"}, {name: memory, min: "0", max: "4Gi"}]}
      - {grade: 1, ranges: [{name: cpu, min: "1", max: "2"}, {name: memory, min: "4Gi", max: "16Gi"}]}
      - {grade: 2, ranges: [{name: cpu, min: "2", max: "4"}, {name: memory, min: "16Gi", max: "32Gi"}]}
      - {grade: 3, ranges: [{name: cpu, min: "4", max: "8"}, {name: memory, min: "32Gi", max: "64Gi"}]}
      - {grade: 4, ranges: [{name: cpu, min: "8", max: "16"}, {name: memory, min: "64Gi", max: "128Gi"}]}
      - {grade: 5, ranges: [{name: cpu, min: "16", max: "32"}, {name: memory, min: "128Gi", max: "256Gi"}]}
      - {grade: 6, ranges: [{name: cpu, min: "32", max: "64"}, {name: memory, min: "256Gi", max: "512Gi"}]}
      - {grade: 7, ranges: [{name: cpu, min: "64", max: "128"}, {name: memory, min: "512Gi", max: "1Ti"}]}
      - {grade: 8, ranges: [{name: cpu, min: "128", max: "9223372036854775807"}, {name: memory, min: "1Ti", max: "9223372036854775807"}]}
