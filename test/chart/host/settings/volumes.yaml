# Local volumes and not hostPath ones, because the kubelet applies fsGroup to them as it does to a cloud's disks.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
{{- range .Volumes}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: {{.}}}
spec:
  storageClassName: standard
  capacity: {storage: 100Gi}
  accessModes: [ReadWriteOnce]
  local: {path: "{{$.Dir}}/volumes/{{.}}"}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [{{$.Node}}]}]
{{- end}}
