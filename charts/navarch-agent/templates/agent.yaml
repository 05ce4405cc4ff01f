{{- $name := include "agent.name" . }}
{{- $hub := .Values.hub }}
{{- if eq (empty $hub.kubeconfig) (empty $hub.kubeconfigSecret) }}
{{- fail "give the file from `navarch join --enrolment-out FILE` in one way: --set-file hub.kubeconfig=FILE, or hub.kubeconfigSecret" }}
{{- end }}
{{- with $hub.kubeconfig }}
apiVersion: v1
kind: Secret
{{ include "agent.metadata" $ }}
data: {kubeconfig: {{ b64enc . | quote }}}
---
{{- end }}
# The agent keeps its certificate here. The chart sets no data, so an upgrade leaves that alone.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-credential
  namespace: {{ quote .Release.Namespace }}
  {{ include "agent.labels" . }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "agent.metadata" . }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy: {type: Recreate}
  selector: {matchLabels: {{ include "agent.selector" . }}}
  template:
    metadata:
      labels: {{ include "agent.selector" . }}
      annotations: {navarch.io/enrolment: {{ sha256sum $hub.kubeconfig | trunc 16 | quote }}}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        {{- with .Values.runAsUser }}
        runAsUser: {{ int64 . }}
        {{- end }}
      tolerations:
      {{- range list "node-role.kubernetes.io/control-plane" "node-role.kubernetes.io/master" "node.cloudprovider.kubernetes.io/uninitialized" "node.cluster.x-k8s.io/uninitialized" }}
      - {key: {{ . }}, operator: Exists, effect: NoSchedule}
      {{- end }}
      {{- range list "not-ready" "network-unavailable" "memory-pressure" "disk-pressure" "pid-pressure" }}
      - {key: node.kubernetes.io/{{ . }}, operator: Exists, effect: NoSchedule}
      {{- end }}
      {{- range .Values.tolerations }}
      - {{ toJson . }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
      {{- range . }}
      - name: {{ quote . }}
      {{- end }}
      {{- end }}
      containers:
      - name: agent
        image: {{ ternary .Values.image (printf "%s:%s" .Values.image .Chart.AppVersion) (contains ":" (base .Values.image)) | quote }}
        imagePullPolicy: {{ .Values.imagePullPolicy }}
        command: [/usr/local/bin/navarch-manager, agent]
        args:
        - --cluster-name={{ .Values.clusterName }}
        - --cluster-namespace={{ .Release.Namespace }}
        - --hub-kubeconfig=/etc/navarch/hub/kubeconfig
        - --metrics-bind-address=:{{ .Values.metricsPort }}
        - --health-probe-bind-address=:{{ .Values.probePort }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        env: {{ include "agent.env" .Values.env }}
        ports: [{name: metrics, containerPort: {{ .Values.metricsPort }}}]
        livenessProbe: {httpGet: {path: /healthz, port: {{ .Values.probePort }}}, timeoutSeconds: 5, failureThreshold: 9}
        readinessProbe: {httpGet: {path: /readyz, port: {{ .Values.probePort }}}, periodSeconds: 2, timeoutSeconds: 5}
        resources: {{ toJson .Values.resources }}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
        volumeMounts: [{name: hub, mountPath: /etc/navarch/hub, readOnly: true}]
      volumes:
      - {name: hub, secret: {secretName: {{ default $name $hub.kubeconfigSecret | quote }}}}
