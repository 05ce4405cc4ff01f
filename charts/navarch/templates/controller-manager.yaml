{{- if include "navarch.dedicated" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: navarch-controller-manager
  {{- include "navarch.metadata" (list . "controller-manager") }}
data:
  # Files, unlike embedded certificates, are read again when they change. The server comes from --master.
  kubeconfig: |
    apiVersion: v1
    kind: Config
    clusters: [{name: hub, cluster: {certificate-authority: /etc/navarch/pki/ca.crt}}]
    users: [{name: hub, user: {client-certificate: /etc/navarch/pki/tls.crt, client-key: /etc/navarch/pki/tls.key}}]
    contexts: [{name: hub, context: {cluster: hub, user: hub}}]
    current-context: hub
---
{{ include "navarch.deployment" (list . "controller-manager") }}
  template:
    {{- include "navarch.pod" (list . "controller-manager" dict) | nindent 4 }}
      containers:
      - name: kube-controller-manager
        {{- include "navarch.container" (list . "controllerManager") | nindent 8 }}
        command: [/usr/local/bin/kube-controller-manager]
        args:
        - --kubeconfig=/etc/navarch/config/kubeconfig
        - --master=https://$(NAVARCH_APISERVER_SERVICE_HOST):443
        # None of these runs a workload.
        - --controllers=namespace,garbagecollector,serviceaccount-token,clusterrole-aggregation,ttl-after-finished,bootstrapsigner,tokencleaner,csrsigning,csrapproving,csrcleaner
        - --use-service-account-credentials
        - --root-ca-file=/etc/navarch/pki/ca.crt
        - --service-account-private-key-file=/etc/navarch/pki/sa.key
        - --cluster-signing-cert-file=/etc/navarch/pki/ca.crt
        - --cluster-signing-key-file=/etc/navarch/pki/ca.key
        - --profiling=false
        # At the default of 20 a second, the garbage collector would set the pace of deletions.
        - --kube-api-qps=1000
        - --kube-api-burst=1000
        {{- include "navarch.args" .Values.controllerManager.extraArgs }}
        startupProbe: {httpGet: {path: /healthz, port: 10257, scheme: HTTPS}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 300}
        livenessProbe: {httpGet: {path: /healthz, port: 10257, scheme: HTTPS}, timeoutSeconds: 15, failureThreshold: 8}
        resources: {{ toJson .Values.controllerManager.resources }}
        volumeMounts:
        - {name: pki, mountPath: /etc/navarch/pki, readOnly: true}
        - {name: config, mountPath: /etc/navarch/config, readOnly: true}
      volumes:
      - {name: pki, secret: {secretName: navarch-controller-manager, defaultMode: 288}}
      - {name: config, configMap: {name: navarch-controller-manager}}
{{- end }}
