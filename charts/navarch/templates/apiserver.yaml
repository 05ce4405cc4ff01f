{{- define "navarch.apiServerFiles" -}}
authentication.yaml: |
  apiVersion: apiserver.config.k8s.io/v1
  kind: AuthenticationConfiguration
  anonymous:
    enabled: true
    conditions: [{path: /healthz}, {path: /livez}, {path: /readyz}]
  {{- if .oidc.issuerURL }}
  jwt:
  - issuer:
      url: {{ quote .oidc.issuerURL }}
      audiences: [{{ quote .oidc.clientID }}]
      certificateAuthority: {{ toJson .oidc.ca }}
    claimMappings:
      username: {claim: {{ quote .oidc.usernameClaim }}, prefix: {{ quote .oidc.usernamePrefix }}}
      {{- if .oidc.groupsClaim }}
      groups: {claim: {{ quote .oidc.groupsClaim }}, prefix: {{ quote .oidc.groupsPrefix }}}
      {{- end }}
    userValidationRules:
    - expression: "!user.username.startsWith('system:') && user.groups.all(group, !group.startsWith('system:'))"
      message: the prefix system is reserved
    - expression: "!user.username.startsWith('navarch:')"
      message: the prefix navarch is reserved
  {{- end }}
{{- with .auditPolicy }}
audit.yaml: |
  {{- merge (dict "apiVersion" "audit.k8s.io/v1" "kind" "Policy") . | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- if include "navarch.dedicated" . }}
{{- $api := .Values.apiServer }}
{{- $external := .Values.etcd.external }}
{{- $files := include "navarch.apiServerFiles" $api }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: navarch-apiserver
  {{- include "navarch.metadata" (list . "apiserver") }}
data:
  {{- $files | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata:
  name: navarch-apiserver
  {{- include "navarch.metadata" (list . "apiserver") }}
  {{- with $api.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $api.service.type }}
  selector: {{ include "navarch.selector" "apiserver" }}
  ports:
  - name: https
    port: 443
    targetPort: 6443
    {{- with $api.service.nodePort }}
    nodePort: {{ int . }}
    {{- end }}
  {{- with $api.service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
---
{{ include "navarch.deployment" (list . "apiserver") }}
  template:
    {{- include "navarch.pod" (list . "apiserver" (dict "navarch.io/files" (sha256sum $files))) | nindent 4 }}
      containers:
      - name: kube-apiserver
        {{- include "navarch.container" (list . "apiServer") | nindent 8 }}
        command: [/usr/local/bin/kube-apiserver]
        args:
        - --secure-port=6443
        - --advertise-address=$(POD_IP)
        - --endpoint-reconciler-type=none
        {{- if $external.endpoints }}
        - {{ printf "--etcd-servers=%s" (join "," $external.endpoints) | quote }}
        - {{ printf "--etcd-prefix=%s" $external.prefix | quote }}
        - --etcd-cafile=/etc/navarch/etcd/ca.crt
        - --etcd-certfile=/etc/navarch/etcd/tls.crt
        - --etcd-keyfile=/etc/navarch/etcd/tls.key
        {{- else }}
        {{- if .Values.highAvailability }}
        - --etcd-servers={{ range $i := until 3 }}{{ if $i }},{{ end }}https://navarch-etcd-{{ $i }}.navarch-etcd-peers.{{ $.Release.Namespace }}.svc:2379{{ end }}
        {{- else }}
        # The kubelet fills in the Service's address, so no DNS is needed.
        - --etcd-servers=https://$(NAVARCH_ETCD_SERVICE_HOST):2379
        {{- end }}
        - --etcd-cafile=/etc/navarch/pki/etcd-ca.crt
        - --etcd-certfile=/etc/navarch/pki/etcd.crt
        - --etcd-keyfile=/etc/navarch/pki/etcd.key
        {{- end }}
        - --tls-cert-file=/etc/navarch/pki/tls.crt
        - --tls-private-key-file=/etc/navarch/pki/tls.key
        - --client-ca-file=/etc/navarch/pki/ca.crt
        - --authentication-config=/etc/navarch/config/authentication.yaml
        - --enable-bootstrap-token-auth
        - --authorization-mode=RBAC
        - --encryption-provider-config=/etc/navarch/pki/encryption.json
        - --service-account-issuer=https://kubernetes.default.svc
        - --service-account-key-file=/etc/navarch/pki/sa.key
        - --service-account-signing-key-file=/etc/navarch/pki/sa.key
        # With both IP families, it stores a Service of either. Members allocate their own addresses.
        - --service-cluster-ip-range=10.96.0.0/12,fd00:10:96::/108
        # Objects here are templates: nothing runs, and these plugins would act as if it did.
        - --allow-privileged
        - --disable-admission-plugins=ServiceAccount,StorageObjectInUseProtection,PersistentVolumeClaimResize,DefaultStorageClass,DefaultIngressClass,DefaultTolerationSeconds,Priority,RuntimeClass,LimitRanger,TaintNodesByCondition{{ if not $api.webhooks }},MutatingAdmissionWebhook,ValidatingAdmissionWebhook{{ end }}
        - --profiling=false
        # It serves on until the Service has stopped sending to it, and then ends its watches instead of waiting for them.
        - --shutdown-delay-duration=5s
        - --shutdown-watch-termination-grace-period=5s
        - --shutdown-send-retry-after
        {{- if $api.auditPolicy }}
        - --audit-policy-file=/etc/navarch/config/audit.yaml
        - --audit-log-path=-
        {{- end }}
        {{- include "navarch.args" $api.extraArgs }}
        env: [{name: POD_IP, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: status.podIP}}}]
        ports: [{name: https, containerPort: 6443}]
        startupProbe: {httpGet: {path: /livez, port: 6443, scheme: HTTPS}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 300}
        livenessProbe: {httpGet: {path: "/livez?exclude=etcd", port: 6443, scheme: HTTPS}, timeoutSeconds: 15, failureThreshold: 8}
        readinessProbe: {httpGet: {path: /readyz, port: 6443, scheme: HTTPS}, periodSeconds: 2, timeoutSeconds: 15, failureThreshold: 5}
        resources: {{ toJson $api.resources }}
        volumeMounts:
        - {name: pki, mountPath: /etc/navarch/pki, readOnly: true}
        - {name: config, mountPath: /etc/navarch/config, readOnly: true}
        {{- if $external.endpoints }}
        - {name: etcd, mountPath: /etc/navarch/etcd, readOnly: true}
        {{- end }}
        {{- range $api.extraVolumeMounts }}
        - {{ toJson . }}
        {{- end }}
      volumes:
      - {name: pki, secret: {secretName: navarch-apiserver, defaultMode: 288}}
      - {name: config, configMap: {name: navarch-apiserver}}
      {{- if $external.endpoints }}
      - {name: etcd, secret: {secretName: {{ quote $external.secret }}, defaultMode: 288}}
      {{- end }}
      {{- range $api.extraVolumes }}
      - {{ toJson . }}
      {{- end }}
{{- end }}
