apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://{{.Socket}}
volumePluginDir: /run/volume-plugins
# A first Node whose cloud controller has yet to start.
registerWithTaints:
- {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
- {key: node-role.kubernetes.io/master, effect: NoSchedule}
- {key: node.cloudprovider.kubernetes.io/uninitialized, value: "true", effect: NoSchedule}
# Nothing answers there until `host dns` runs.
clusterDNS: [{{.NodeIP}}]
clusterDomain: cluster.local
resolvConf: ""
# Only the host's own processes can reach it.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
# The machine's control groups, swap and disk are not the kubelet's to manage.
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
localStorageCapacityIsolation: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 50Mi}
