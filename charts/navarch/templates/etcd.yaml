{{- $members := int (include "navarch.etcdMembers" .) }}
{{- if $members }}
{{- $etcd := .Values.etcd }}
{{- $domain := printf "navarch-etcd-peers.%s.svc" .Release.Namespace }}
{{- /* Each form has its own volumes: one member's data among three would split the cluster in two. */}}
{{- $data := ternary "data-ha" "data" .Values.highAvailability }}
apiVersion: v1
kind: Service
metadata:
  name: navarch-etcd
  {{- include "navarch.metadata" (list . "etcd") }}
spec:
  # Else a sidecar that cannot start would cut the hub off from its data.
  publishNotReadyAddresses: true
  selector: {{ include "navarch.selector" "etcd" }}
  ports: [{name: client, port: 2379}]
---
apiVersion: v1
kind: Service
metadata:
  name: navarch-etcd-peers
  {{- include "navarch.metadata" (list . "etcd") }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{ include "navarch.selector" "etcd" }}
  ports: [{name: peer, port: 2380}, {name: metrics, port: 2381}, {name: upkeep, port: 8082}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: navarch-etcd
  {{- include "navarch.metadata" (list . "etcd") }}
spec:
  replicas: {{ $members }}
  serviceName: navarch-etcd-peers
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenScaled: Retain, whenDeleted: {{ ternary "Retain" "Delete" $etcd.keepData }}}
  selector: {matchLabels: {{ include "navarch.selector" "etcd" }}}
  template:
    {{- include "navarch.pod" (list . "etcd" (dict "kubectl.kubernetes.io/default-container" "etcd")) | nindent 4 }}
      enableServiceLinks: false
      containers:
      - name: etcd
        {{- include "navarch.container" (list . "etcd") | nindent 8 }}
        command: [/usr/local/bin/etcd]
        args:
        - --name=$(POD_NAME)
        - --data-dir=/var/lib/etcd/data
        - --listen-client-urls=https://0.0.0.0:2379
        - --advertise-client-urls=https://$(POD_NAME).{{ $domain }}:2379
        - --listen-metrics-urls=http://0.0.0.0:2381
        {{- if .Values.highAvailability }}
        - --listen-peer-urls=https://0.0.0.0:2380
        - --initial-advertise-peer-urls=https://$(POD_NAME).{{ $domain }}:2380
        - --initial-cluster={{ range $i := until $members }}{{ if $i }},{{ end }}navarch-etcd-{{ $i }}=https://navarch-etcd-{{ $i }}.{{ $domain }}:2380{{ end }}
        # The check compares a peer's address with DNS, which lags when a Pod moves. Its certificate is still verified.
        - --peer-skip-client-san-verification
        {{- else }}
        - --listen-peer-urls=https://127.0.0.1:2380
        - --initial-advertise-peer-urls=https://127.0.0.1:2380
        - --initial-cluster=navarch-etcd-0=https://127.0.0.1:2380
        {{- end }}
        {{- range list "--" "--peer-" }}
        - {{ . }}client-cert-auth
        - {{ . }}trusted-ca-file=/etc/navarch/pki/ca.crt
        - {{ . }}cert-file=/etc/navarch/pki/tls.crt
        - {{ . }}key-file=/etc/navarch/pki/tls.key
        {{- end }}
        - --quota-backend-bytes={{ mul $etcd.quotaGiB 1073741824 }}
        # kube-apiserver compacts every five minutes, but cannot once the quota is reached.
        - --auto-compaction-mode=periodic
        - --auto-compaction-retention=1h
        - --watch-progress-notify-interval=5s
        {{- include "navarch.args" $etcd.extraArgs }}
        env: [{name: POD_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}]
        startupProbe: {httpGet: {path: /livez, port: 2381}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 600}
        livenessProbe: {httpGet: {path: /livez, port: 2381}, timeoutSeconds: 15, failureThreshold: 12}
        readinessProbe: {httpGet: {path: /readyz, port: 2381}, periodSeconds: 2, timeoutSeconds: 15}
        resources: {{ toJson $etcd.resources }}
        volumeMounts:
        - {name: {{ $data }}, mountPath: /var/lib/etcd}
        - {name: pki, mountPath: /etc/navarch/pki, readOnly: true}
      - name: upkeep
        {{- include "navarch.container" (list . "manager") | nindent 8 }}
        command: [/usr/local/bin/navarch-manager, etcd, upkeep]
        args:
        - --name=$(POD_NAME)
        - --members={{ $members }}
        - --defragment-every={{ $etcd.defragmentEvery }}
        - --snapshot-every={{ $etcd.snapshotEvery }}
        - --keep={{ int $etcd.snapshotsKept }}
        - --metrics-bind-address=:8082
        env: [{name: POD_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}]
        resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 256Mi}}
        volumeMounts:
        - {name: snapshots, mountPath: /var/lib/snapshots}
        - {name: pki, mountPath: /etc/navarch/pki, readOnly: true}
      volumes:
      - {name: pki, secret: {secretName: navarch-etcd, defaultMode: 288}}
  volumeClaimTemplates:
  {{- range $name, $size := dict $data $etcd.size "snapshots" $etcd.snapshotsSize }}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: {{ $name }}}
    spec:
      accessModes: [ReadWriteOnce]
      volumeMode: Filesystem
      resources: {requests: {storage: {{ $size }}}}
      {{- with $etcd.storageClass }}
      storageClassName: {{ quote . }}
      {{- end }}
  {{- end }}
{{- end }}
