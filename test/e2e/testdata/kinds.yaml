# One object of each common built-in kind, with values that API servers default, normalise or allocate.
{apiVersion: v1, kind: Namespace, metadata: {name: kinds}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: {name: kinds}
spec:
  placement: {}
  resourceSelectors:
  - {apiVersion: v1, kind: ConfigMap, namespace: kinds}
  - {apiVersion: v1, kind: Secret, namespace: kinds}
  - {apiVersion: v1, kind: Service, namespace: kinds}
  - {apiVersion: v1, kind: ServiceAccount, namespace: kinds}
  - {apiVersion: v1, kind: Pod, namespace: kinds}
  - {apiVersion: v1, kind: PersistentVolumeClaim, namespace: kinds}
  - {apiVersion: v1, kind: LimitRange, namespace: kinds}
  - {apiVersion: v1, kind: ResourceQuota, namespace: kinds}
  - {apiVersion: apps/v1, kind: Deployment, namespace: kinds}
  - {apiVersion: apps/v1, kind: StatefulSet, namespace: kinds}
  - {apiVersion: apps/v1, kind: DaemonSet, namespace: kinds}
  - {apiVersion: batch/v1, kind: Job, namespace: kinds}
  - {apiVersion: batch/v1, kind: CronJob, namespace: kinds}
  - {apiVersion: networking.k8s.io/v1, kind: Ingress, namespace: kinds}
  - {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, namespace: kinds}
  - {apiVersion: policy/v1, kind: PodDisruptionBudget, namespace: kinds}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, namespace: kinds}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: kinds}
  - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, name: kinds}
  - {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: gadgets.kinds.example.com}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: kinds, name: it, labels: {blank: ""}}, data: {blank: "", html: "<&>"}}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: kinds, name: it}, stringData: {key: value}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: kinds, name: it}, imagePullSecrets: [{name: it}], automountServiceAccountToken: false}
---
apiVersion: v1
kind: Secret
metadata: {namespace: kinds, name: token, annotations: {kubernetes.io/service-account.name: it}}
type: kubernetes.io/service-account-token
---
apiVersion: v1
kind: Service
metadata: {namespace: kinds, name: it}
spec: {type: LoadBalancer, externalTrafficPolicy: Local, selector: {app: web}, ports: [{name: a, port: 53}, {name: b, port: 53, protocol: UDP}]}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: kinds, name: it}, spec: {tolerations: [{key: a, operator: Exists}], containers: [{name: main, image: "app:1"}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: kinds, name: it}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}
---
{apiVersion: v1, kind: LimitRange, metadata: {namespace: kinds, name: it}, spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 10Gi}}]}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: kinds, name: it}, spec: {hard: {replicationcontrollers: "1"}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: kinds, name: it}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      volumes: [{name: scratch, emptyDir: {}}]
      containers: [{name: main, image: "app:1", ports: [{containerPort: 80}], resources: {requests: {cpu: "0.1"}}, env: [{name: BLANK, value: ""}]}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {namespace: kinds, name: it}
spec:
  replicas: 0
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: "app:1"}]}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {namespace: kinds, name: it}
spec:
  selector: {matchLabels: {app: agent}}
  template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
{apiVersion: batch/v1, kind: Job, metadata: {namespace: kinds, name: it}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "app:1"}]}}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {namespace: kinds, name: it}
spec: {schedule: "@yearly", suspend: true, jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "app:1"}]}}}}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {namespace: kinds, name: it}, spec: {defaultBackend: {service: {name: it, port: {number: 53}}}}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {namespace: kinds, name: it}, spec: {podSelector: {}, ingress: [{}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {namespace: kinds, name: it}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: web}}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: kinds, name: it}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kinds}
subjects: [{kind: ServiceAccount, name: it}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kinds}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}]}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: kinds}, value: 0}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.kinds.example.com}
spec:
  group: kinds.example.com
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
