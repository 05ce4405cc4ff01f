# A manifest is a kind's base, with one value, or none, for each of its fields. A field is a JSON pointer.
# NAME stands for the object's name, and the port 30000 for a node port that no other sequence uses.
# The values need not fit together: the control cluster decides which edits are valid.

# The fields of every kind.
common:
  /metadata/labels/tier: [front, back, ""]
  /metadata/annotations/example.com~1note: [one, "<a href='x'>&amp;</a>", "", "zwölf\n  lines\n"]

# The fields of a Pod template, under a kind's `pod`.
pod:
  /metadata/labels/version: [v1, v2]
  /metadata/annotations: [{checksum: a}, {checksum: b, scrape: "true"}, {}]
  /spec/containers/0/image: ["app:2", "app:latest", "mirrored/app:3"]
  /spec/containers/0/imagePullPolicy: [IfNotPresent, Never, Always]
  /spec/containers/0/args: [[a], [a, a, b], [b, a], []]
  /spec/containers/0/env:
  - [{name: MODE, value: a}]
  - [{name: MODE, value: ""}]
  - [{name: MODE, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
  - [{name: MODE, valueFrom: {secretKeyRef: {name: login, key: mode}}}]
  - [{name: HOST, value: h}, {name: URL, value: "//$(HOST)"}, {name: MODE, value: a}]
  - [{name: MODE, value: b}, {name: URL, value: "//$(HOST)"}, {name: HOST, value: h}]
  - [{name: MODE, value: a}, {name: HOST, value: h}, {name: MODE, value: b}]
  /spec/containers/0/envFrom: [[{configMapRef: {name: settings}}], [{secretRef: {name: login}}, {configMapRef: {name: settings}}]]
  /spec/containers/0/ports:
  - [{containerPort: 80}]
  - [{containerPort: 80, name: http}, {containerPort: 443, name: https}]
  - [{containerPort: 443, name: https}, {containerPort: 80, name: web}]
  - [{containerPort: 53, protocol: TCP}, {containerPort: 53, protocol: UDP}]
  - [{containerPort: 80, name: http}, {containerPort: 80, name: metrics}]
  /spec/containers/0/resources: [{}, {requests: {cpu: 0.1}}, {requests: {cpu: 100m, memory: 1024Mi}, limits: {memory: 1Gi}}, {limits: {cpu: 1}}]
  /spec/containers/0/readinessProbe: [{httpGet: {port: 80}}, {tcpSocket: {port: 80}, periodSeconds: 3}, {exec: {command: ["true"]}}, {grpc: {port: 81}}]
  /spec/containers/0/securityContext: [{}, {runAsUser: 0}, {runAsNonRoot: true, capabilities: {drop: [ALL]}}]
  /spec/initContainers:
  - [{name: first, image: "init:1"}, {name: second, image: "init:1"}]
  - [{name: second, image: "init:1"}, {name: first, image: "init:2"}]
  - [{name: second, image: "init:1", restartPolicy: Always}]
  /spec/volumes:
  - [{name: data}]
  - [{name: data, emptyDir: {medium: Memory}}]
  - [{name: data, configMap: {name: settings}}]
  - [{name: login, secret: {secretName: login, defaultMode: 256}}, {name: data, emptyDir: {}}]
  /spec/imagePullSecrets: [[{name: a}], [{name: b}, {name: a}], [{name: a}, {name: a}]]
  /spec/hostAliases: [[{ip: 192.0.2.1, hostnames: [a]}], [{ip: 192.0.2.1, hostnames: [a]}, {ip: 192.0.2.1, hostnames: [b]}]]
  /spec/nodeSelector: [{disk: ssd}, {disk: hdd, zone: a}, {}]
  /spec/tolerations: [[{key: batch, operator: Exists}], [{key: gpu, value: "1", effect: NoSchedule}, {key: batch, operator: Exists}], []]
  /spec/serviceAccountName: [default, worker]
  /spec/dnsPolicy: [ClusterFirst, Default]
  /spec/schedulerName: [default-scheduler, other]
  /spec/terminationGracePeriodSeconds: [0, 30, 60]
  /spec/securityContext: [{}, {fsGroup: 7}, {seccompProfile: {type: RuntimeDefault}}, {seccompProfile: {type: Localhost, localhostProfile: p}}]

kinds:
- base:
    apiVersion: apps/v1
    kind: Deployment
    spec:
      selector: &selector {matchLabels: {app: NAME}}
      template: &template {metadata: {labels: {app: NAME}}, spec: {containers: [{name: main, image: "app:1"}]}}
  pod: /spec/template
  weight: 5
  fields:
    /spec/replicas: [0, 1, 3]
    /spec/paused: [true, false]
    /spec/revisionHistoryLimit: [0, 10]
    /spec/strategy: [{type: Recreate}, {type: RollingUpdate}, {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}, {rollingUpdate: {maxSurge: 50%}}, {}]

- base: {apiVersion: apps/v1, kind: StatefulSet, spec: {selector: *selector, template: *template}}
  pod: /spec/template
  weight: 2
  fields:
    /spec/replicas: [0, 2]
    /spec/ordinals: [{start: 0}, {start: 5}]
    /spec/updateStrategy: [{type: OnDelete}, {type: RollingUpdate}, {rollingUpdate: {partition: 1}}]
    /spec/persistentVolumeClaimRetentionPolicy: [{whenScaled: Delete}, {whenDeleted: Retain}]
    /spec/volumeClaimTemplates: [[{metadata: {name: disk}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]]

- base: {apiVersion: apps/v1, kind: DaemonSet, spec: {selector: *selector, template: *template}}
  pod: /spec/template
  fields:
    /spec/updateStrategy: [{type: OnDelete}, {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}]

- base:
    apiVersion: batch/v1
    kind: Job
    spec:
      template: &once {spec: {restartPolicy: Never, containers: [{name: main, image: "app:1"}]}}
  weight: 2
  fields:
    /spec/suspend: [true, false]
    /spec/parallelism: [0, 1, 3]
    /spec/completions: [3]
    /spec/completionMode: [Indexed]
    /spec/backoffLimit: [0, 6]
    /spec/activeDeadlineSeconds: [600, 900]
    /spec/ttlSecondsAfterFinished: [60, 600]
    /spec/template/metadata: [{labels: {app: NAME}}]
    /spec/template/spec/nodeSelector: [{disk: ssd}]

- base: {apiVersion: batch/v1, kind: CronJob, spec: {schedule: "0 0 1 1 *", jobTemplate: {spec: {template: *once}}}}
  pod: /spec/jobTemplate/spec/template
  fields:
    /spec/suspend: [true, false]
    /spec/timeZone: [Europe/Berlin]
    /spec/concurrencyPolicy: [Allow, Forbid]
    /spec/jobTemplate/spec/ttlSecondsAfterFinished: [60]

- base: {apiVersion: v1, kind: Pod, spec: {containers: [{name: main, image: "app:1"}]}}
  fields:
    /spec/containers/0/image: ["app:2", "mirrored/app:3"]
    /spec/containers/0/env: [[{name: MODE, value: a}, {name: MODE, value: b}]]
    /spec/activeDeadlineSeconds: [600, 300]
    /spec/schedulingGates: [[{name: example.com/quota}]]

- base: {apiVersion: v1, kind: Service, spec: {ports: [{name: http, port: 80}]}}
  weight: 3
  fields:
    /spec/type: [ClusterIP, NodePort, LoadBalancer]
    /spec/clusterIP: [None, ""]
    /spec/selector: [{app: NAME}, {app: NAME, version: v2}, {}]
    /spec/externalTrafficPolicy: [Local, Cluster]
    /spec/internalTrafficPolicy: [Local]
    /spec/sessionAffinity: [ClientIP, None]
    /spec/ipFamilyPolicy: [SingleStack, PreferDualStack]
    /spec/allocateLoadBalancerNodePorts: [false, true]
    /spec/ports:
    - [{name: http, port: 8080}]
    - [{name: web, port: 80, targetPort: web}]
    - [{name: http, port: 80, nodePort: 30000}]
    - [{name: https, port: 443}, {name: http, port: 80, targetPort: 8080}]
    - [{name: tcp, port: 53}, {name: udp, port: 53, protocol: UDP}]

- base: {apiVersion: v1, kind: ConfigMap}
  fields:
    /data: [{a: "1"}, {a: "", b: "<b>\r\n</b>"}, {b: "2", c: "\u2028"}, {}]
    /binaryData: [{raw: AAEC}, {a: /w==}]
    /immutable: [false, true]

- base: {apiVersion: v1, kind: Secret}
  fields:
    /data: [{a: MQ==}, {a: "", b: Mg==}, {}]
    /stringData: [{a: plain}, {c: other}]
    /type: [Opaque, example.com/own]

- base: {apiVersion: v1, kind: ServiceAccount}
  fields:
    /imagePullSecrets: [[{name: a}], [{name: a}, {name: b}], [{name: b}, {name: a}], []]
    /secrets: [[{name: a}], [{name: b}, {name: a}]]
    /automountServiceAccountToken: [true, false]

- base: {apiVersion: v1, kind: PersistentVolumeClaim, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  fields:
    /spec/storageClassName: [fast, ""]
    /spec/volumeName: [NAME]
    /spec/volumeMode: [Filesystem, Block]

- base: {apiVersion: networking.k8s.io/v1, kind: Ingress, spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}}
  fields:
    /spec/ingressClassName: [inner, outer]
    /spec/defaultBackend: [{service: {name: web, port: {name: http}}}, {resource: {apiGroup: example.com, kind: Bucket, name: assets}}]
    /spec/tls: [[{hosts: [a.example.com]}], [{secretName: tls}, {secretName: tls}]]
    /spec/rules: [[{host: a.example.com}], [{host: b.example.com}, {host: a.example.com}]]

- base: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {podSelector: {}}}
  fields:
    /spec/podSelector: [*selector]
    /spec/policyTypes: [[Ingress], [Ingress, Egress]]
    /spec/ingress: [[], [{}], [{from: [{podSelector: {}}], ports: [{port: 80}]}]]
    /spec/egress: [[], [{to: [{namespaceSelector: {}}]}]]

- base: {apiVersion: policy/v1, kind: PodDisruptionBudget, spec: {}}
  fields:
    /spec/selector: [*selector, {}]
    /spec/minAvailable: [0, 4, 50%]
    /spec/maxUnavailable: [1]

- base: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: NAME}}}
  fields:
    /spec/minReplicas: [1, 2]
    /spec/behavior: [{scaleDown: {stabilizationWindowSeconds: 0}}, {scaleUp: {policies: [{type: Pods, value: 1, periodSeconds: 60}]}}]
    /spec/metrics:
    - [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]
    - [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}]

- base: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, roleRef: {kind: Role, name: NAME}}
  fields:
    /subjects: [[], [{kind: Group, name: readers}], [{kind: ServiceAccount, name: worker}, {kind: Group, name: readers}]]

- base: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}
  clusterScoped: true
  fields:
    /rules: [[], [{apiGroups: [example.com], resources: [gadgets], verbs: [get]}], [{nonResourceURLs: [/version], verbs: [get]}]]

- base: {apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: example.com/disks}
  clusterScoped: true
  fields:
    /allowVolumeExpansion: [true, false]
    /mountOptions: [[noatime], [ro, noatime]]
    /reclaimPolicy: [Retain]

- base: {apiVersion: example.com/v1, kind: Gadget, spec: {}}
  weight: 3
  fields:
    /spec/size: [0, 9007199254740993]
    /spec/ratio: [1, 0.1, 1.0e+21]
    /spec/tier: [standard, gold]
    /spec/note: [text, "", null]
    /spec/limit: [1, "1", 10%]
    /spec/inline: [text]
    /spec/reference: [{}, {name: other}]
    /spec/steps: [[], [a, a], [b, a]]
    /spec/tags: [[], [a], [a, b], [b, a]]
    /spec/match: [{}, {a: "1"}, {b: "2"}]
    /spec/free: [{}, {a: {}}, {a: {b: 1}}, {a: [1, null, {c: null}]}, {a: text, status: {metadata: {uid: x}}}]
    /spec/parts: [[], [{name: a}], [{name: a, weight: 2}, {name: b}], [{name: b}, {name: a}]]
