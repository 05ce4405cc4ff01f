{{- $mode := .Values.hub.mode }}
{{- $manager := .Values.manager }}
{{- $host := "{name: host, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}" }}
{{- $hub := "{name: hub, mountPath: /etc/navarch/hub, readOnly: true}" }}
apiVersion: v1
kind: Service
metadata:
  name: navarch-manager
  {{- include "navarch.metadata" (list . "manager") }}
spec:
  clusterIP: None
  # Certificates' expiry matters most when the manager cannot start.
  publishNotReadyAddresses: true
  selector: {{ include "navarch.selector" "manager" }}
  ports:
  - {name: metrics, port: 8080}
  {{- if eq $mode "dedicated" }}
  - {name: upkeep, port: 8082}
  {{- end }}
---
{{ include "navarch.deployment" (list . "manager") }}
  template:
    {{- include "navarch.pod" (list . "manager" (dict "kubectl.kubernetes.io/default-container" "manager" "navarch.io/external-etcd" (include "navarch.externalEtcd" .))) | nindent 4 }}
      serviceAccountName: navarch-manager
      enableServiceLinks: false
      initContainers:
      {{- if eq $mode "dedicated" }}
      # A sidecar: it starts first, and stays. The other Pods wait for the Secrets that it makes.
      - name: certificates
        restartPolicy: Always
        {{- include "navarch.container" (list . "manager") | nindent 8 }}
        command: [/usr/local/bin/navarch-manager, certificates]
        args:
        - --namespace={{ .Release.Namespace }}
        - --dir=/etc/navarch/hub
        - --metrics-bind-address=:8082
        resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 256Mi}}
        volumeMounts: [{{ $host }}, {name: hub, mountPath: /etc/navarch/hub}]
      {{- end }}
      - name: init
        {{- include "navarch.container" (list . "manager") | nindent 8 }}
        command: [/usr/local/bin/navarch-manager, init]
        args:
        - --hub-id={{ .Values.hub.id }}
        {{- if eq $mode "dedicated" }}
        - --hub-mode=dedicated
        - --namespace={{ .Release.Namespace }}
        - --kubeconfig=/etc/navarch/hub/kubeconfig
        volumeMounts: [{{ $host }}, {{ $hub }}]
        {{- else if eq $mode "existing" }}
        - --kubeconfig=/etc/navarch/hub/kubeconfig
        volumeMounts: [{{ $hub }}]
        {{- else }}
        - --hub-mode=shared
        volumeMounts: [{{ $host }}]
        {{- end }}
        {{- with $manager.env }}
        env: {{ toJson . }}
        {{- end }}
        resources: {{ toJson $manager.resources }}
      containers:
      - name: manager
        {{- include "navarch.container" (list . "manager") | nindent 8 }}
        command: [/usr/local/bin/navarch-manager]
        args:
        {{- if ne $mode "host" }}
        - --kubeconfig=/etc/navarch/hub/kubeconfig
        {{- end }}
        - --metrics-bind-address=:8080
        - --health-probe-bind-address=:8081
        {{- include "navarch.args" $manager.extraArgs }}
        env: {{ include "navarch.env" $manager.env }}
        ports: [{name: metrics, containerPort: 8080}]
        startupProbe: {httpGet: {path: /healthz, port: 8081}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 300}
        livenessProbe: {httpGet: {path: /healthz, port: 8081}, timeoutSeconds: 15, failureThreshold: 6}
        readinessProbe: {httpGet: {path: /readyz, port: 8081}, periodSeconds: 2, timeoutSeconds: 5}
        resources: {{ toJson $manager.resources }}
        # It talks to every member, so it gets no token for the host unless that is the hub.
        volumeMounts: [{{ ternary $host $hub (eq $mode "host") }}]
      volumes:
      {{- if eq $mode "dedicated" }}
      - {name: hub, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
      {{- else if eq $mode "existing" }}
      - {name: hub, secret: {secretName: {{ quote .Values.hub.kubeconfigSecret }}, defaultMode: 288}}
      {{- end }}
      {{- if ne $mode "existing" }}
      - name: host
        projected:
          defaultMode: 288
          sources:
          - serviceAccountToken: {path: token, expirationSeconds: 3600}
          - configMap: {name: kube-root-ca.crt}
      {{- end }}
