# The NAME of `navarch join NAME --mode pull --enrolment-out FILE`.
clusterName: ""

# One of these two.
hub:
  # That FILE, as by --set-file hub.kubeconfig=FILE.
  kubeconfig: ""
  # A Secret in this namespace that has it under the key "kubeconfig".
  kubeconfigSecret: ""

# Without a tag, the chart's appVersion.
image: ghcr.io/navarch-io/navarch
imagePullPolicy: IfNotPresent
# Names of Secrets.
imagePullSecrets: []

# RBAC rules that limit what the agent may do in this cluster, as join's --rbac does. Empty: anything.
rules: []

# With more than one, one acts and the others stand by.
replicas: 1
# For a cluster that gets its network plugin from the hub.
hostNetwork: false
metricsPort: 8080
probePort: 8081
extraArgs: []
# Such as HTTPS_PROXY and NO_PROXY.
env: []
resources:
  requests: {cpu: 20m, memory: 64Mi}
nodeSelector: {}
# Besides those of the control-plane, uninitialized, not-ready, network and pressure taints.
tolerations: []
priorityClassName: ""
# Set this to null where the cluster assigns it.
runAsUser: 65532
