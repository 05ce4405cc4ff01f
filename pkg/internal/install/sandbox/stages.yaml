# How kwok plays a kubelet. A Pod's annotation sandbox.navarch.io/outcome can be:
#   unready  it runs and never becomes ready
#   run      a Job's Pod goes on until the annotation changes
#   fail     a Job's Pod fails
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: node-comes-up}
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
    - {key: '.status.conditions.[] | select(.type == "Ready") | .status', operator: NotIn, values: ["True"]}
  next:
    statusTemplate: |
      conditions:
      - {type: Ready, status: "True", reason: KubeletReady, message: simulated, lastHeartbeatTime: "{{ Now }}", lastTransitionTime: "{{ Now }}"}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-runs}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: .status.phase, operator: In, values: [Pending]}
  next:
    statusTemplate: |
      {{ $ready := ne (dig "metadata" "annotations" "sandbox.navarch.io/outcome" "" .) "unready" }}
      phase: Running
      startTime: "{{ Now }}"
      podIP: "{{ PodIP }}"
      conditions:
      - {type: Initialized, status: "True", lastTransitionTime: "{{ Now }}"}
      - {type: ContainersReady, status: "{{ ternary "True" "False" $ready }}", lastTransitionTime: "{{ Now }}"}
      - {type: Ready, status: "{{ ternary "True" "False" $ready }}", lastTransitionTime: "{{ Now }}"}
      containerStatuses:
      {{ range .spec.containers }}
      - {name: {{ Quote .name }}, image: {{ Quote .image }}, ready: {{ $ready }}, started: true, restartCount: 0, state: {running: {startedAt: "{{ Now }}"}}}
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: job-pod-ends}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: .status.phase, operator: In, values: [Running]}
    - {key: '.metadata.ownerReferences.[].kind', operator: In, values: [Job]}
    - {key: '.metadata.annotations["sandbox.navarch.io/outcome"]', operator: NotIn, values: [run]}
  delay: {durationMilliseconds: 500}
  next:
    statusTemplate: |
      {{ $failed := eq (dig "metadata" "annotations" "sandbox.navarch.io/outcome" "" .) "fail" }}
      phase: {{ ternary "Failed" "Succeeded" $failed }}
      conditions:
      - {type: ContainersReady, status: "False", reason: PodCompleted, lastTransitionTime: "{{ Now }}"}
      - {type: Ready, status: "False", reason: PodCompleted, lastTransitionTime: "{{ Now }}"}
      containerStatuses:
      {{ range .spec.containers }}
      - name: {{ Quote .name }}
        image: {{ Quote .image }}
        ready: false
        started: false
        restartCount: 0
        state: {terminated: {exitCode: {{ ternary 1 0 $failed }}, finishedAt: "{{ Now }}"}}
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-goes}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: Exists}
  next: {delete: true}
