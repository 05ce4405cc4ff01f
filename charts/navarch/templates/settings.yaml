apiVersion: v1
kind: ConfigMap
metadata:
  name: navarch-settings
  {{- include "navarch.metadata" (list . "manager") }}
data:
  settings.yaml: |
    hub: {{ .Values.hub.mode }}
    etcdMembers: {{ include "navarch.etcdMembers" . }}
    externalEtcd: {{ include "navarch.externalEtcd" . | quote }}
    replicas: {{ include "navarch.replicas" . }}
    keepData: {{ .Values.etcd.keepData }}
    extraNames: {{ toJson .Values.apiServer.extraNames }}
    lifetime: {{ .Values.certificates.lifetime }}
    caSecret: {{ quote .Values.certificates.caSecret }}
{{- if ne (include "navarch.etcdMembers" .) "0" }}
---
# An upgrade that changes the value fails on this object, whose name then says why.
apiVersion: v1
kind: ConfigMap
metadata:
  name: navarch-high-availability-is-fixed-at-install
  {{- include "navarch.metadata" (list . "etcd") }}
immutable: true
data:
  highAvailability: {{ quote .Values.highAvailability }}
{{- end }}
