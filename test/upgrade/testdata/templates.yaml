apiVersion: v1
kind: ConfigMap
metadata: {name: probe}
data: {value: "0"}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: limits}
spec: {hard: {count/services: "10"}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {MODE: fast}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {PASSWORD: example}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 5
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: "app:1", envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: login}}]}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: staged}
spec:
  replicas: 1
  selector: {matchLabels: {app: staged}}
  template:
    metadata: {labels: {app: staged}}
    spec:
      containers: [{name: main, image: "app:1"}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: moving}
spec:
  replicas: 1
  selector: {matchLabels: {app: moving}}
  template:
    metadata: {labels: {app: moving}}
    spec:
      containers: [{name: main, image: "app:1"}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: lazy}
spec:
  replicas: 1
  selector: {matchLabels: {app: lazy}}
  template:
    metadata: {labels: {app: lazy}}
    spec:
      containers: [{name: main, image: "app:1"}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: cache}
spec:
  replicas: 1
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec:
      containers: [{name: main, image: "app:1"}]
  serviceName: cache
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {storageClassName: manual, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: database}
spec:
  replicas: 1
  selector: {matchLabels: {app: database}}
  template:
    metadata: {labels: {app: database}}
    spec:
      containers: [{name: main, image: "app:1"}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: autoscaled}
spec:
  replicas: 4
  selector: {matchLabels: {app: autoscaled}}
  template:
    metadata: {labels: {app: autoscaled}}
    spec:
      containers: [{name: main, image: "app:1"}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: autoscaled}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: autoscaled}, minReplicas: 1, maxReplicas: 9}
---
apiVersion: batch/v1
kind: Job
metadata: {name: finished}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: "app:1"}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: indexed}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: "app:1"}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: running}
spec:
  template:
    metadata: {annotations: {sandbox.navarch.io/outcome: run}}
    spec:
      restartPolicy: Never
      containers: [{name: main, image: "app:1"}]
