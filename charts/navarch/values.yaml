# Three etcd members and two of everything else, spread over Nodes, with disruption budgets.
# Fixed at install. To change it, take a backup, install anew and restore.
highAvailability: false

hub:
  # dedicated: run an API server for Navarch alone.
  # existing:  use the API server in kubeconfigSecret.
  # host:      use the API server of this cluster.
  # With the last two only the manager runs, and the sections from certificates on do not apply.
  mode: dedicated
  # A Secret in this namespace, with an administrator's kubeconfig under the key "kubeconfig".
  kubeconfigSecret: ""
  # The ID that members' objects carry. Default: a random one, made once.
  id: ""

images:
  # Without a tag, the chart's appVersion.
  manager: ghcr.io/navarch-io/navarch
  etcd: gcr.io/etcd-development/etcd:v3.6.17
  apiServer: registry.k8s.io/kube-apiserver:v1.34.3
  controllerManager: registry.k8s.io/kube-controller-manager:v1.34.3
  # Replaces the registry of every image, as in mirror.example.com or mirror.example.com/cache.
  mirror: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# For every Pod.
pods:
  labels: {}
  annotations: {}
  nodeSelector: {}
  # Besides those of the control-plane, master and cloud uninitialized taints.
  tolerations: []
  priorityClassName: ""
  # Set these to null where the cluster assigns them.
  runAsUser: 65532
  fsGroup: 65532

manager:
  extraArgs: []
  env: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may reach the hub's API server. Empty: anyone.
  apiServerFrom: []
  # Those that may read metrics. Empty: any Pod of the cluster.
  metricsFrom: []

# Needs the Prometheus operator's CRDs.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s

certificates:
  # Of the components' certificates, in m or h, and 10m or more. They are renewed when a quarter of it has gone.
  lifetime: 2160h
  # A kubernetes.io/tls Secret in this namespace with a CA for this hub alone. Default: one is made.
  caSecret: ""

apiServer:
  service:
    # ClusterIP, NodePort or LoadBalancer.
    type: ClusterIP
    # Default: a free one.
    nodePort: 0
    annotations: {}
    loadBalancerSourceRanges: []
  # More DNS names and IP addresses for its certificate. A load balancer's own are added without this.
  extraNames: []
  oidc:
    issuerURL: ""
    clientID: ""
    usernameClaim: sub
    usernamePrefix: "oidc:"
    groupsClaim: groups
    groupsPrefix: "oidc:"
    # In PEM, if no public CA vouches for the issuer.
    ca: ""
  # The fields of an audit Policy, such as {rules: [{level: Metadata}]}. Events go to the container's standard output.
  auditPolicy: {}
  # Whether the hub calls admission webhooks. If not, their configurations are templates like any other.
  webhooks: false
  extraArgs: []
  extraVolumes: []
  extraVolumeMounts: []
  resources:
    requests: {cpu: 250m, memory: 512Mi}

controllerManager:
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}

etcd:
  # With false, uninstall also deletes the volumes and the keys.
  keepData: true
  # These three are fixed at install. Default class: the cluster's.
  storageClass: ""
  size: 8Gi
  snapshotsSize: 20Gi
  # size must be at least four times this, and snapshotsSize three times.
  quotaGiB: 2
  # In s, m or h; 0s for never.
  defragmentEvery: 24h
  snapshotEvery: 6h
  snapshotsKept: 6
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  # With endpoints, the chart runs no etcd.
  external:
    endpoints: []
    # A Secret in this namespace with ca.crt, and a client's tls.crt and tls.key.
    secret: ""
    prefix: /navarch
