apiVersion: v1
kind: PersistentVolume
metadata: {name: data}
spec:
  storageClassName: manual
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  hostPath: {path: /data}
