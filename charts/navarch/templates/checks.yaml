{{- /* What the schema cannot say well: values that contradict each other, or would be ignored. */}}
{{- $api := .Values.apiServer }}
{{- $external := .Values.etcd.external }}
{{- if ne (eq .Values.hub.mode "existing") (not (empty .Values.hub.kubeconfigSecret)) }}
{{- fail "hub.mode=existing and hub.kubeconfigSecret go together: set both or neither" }}
{{- end }}
{{- if not (include "navarch.dedicated" .) }}
{{- range $name, $set := dict "certificates.caSecret" .Values.certificates.caSecret "apiServer.service.type" (ne $api.service.type "ClusterIP") "apiServer.extraNames" $api.extraNames "apiServer.oidc" $api.oidc.issuerURL "apiServer.auditPolicy" $api.auditPolicy "apiServer.webhooks" $api.webhooks "apiServer.extraArgs" $api.extraArgs "controllerManager.extraArgs" .Values.controllerManager.extraArgs "etcd.external" $external.endpoints "networkPolicy.apiServerFrom" .Values.networkPolicy.apiServerFrom }}
{{- if $set }}
{{- fail (printf "%s is for a hub that the chart runs: leave it out, or set hub.mode=dedicated" $name) }}
{{- end }}
{{- end }}
{{- end }}
{{- if ne (empty $external.endpoints) (empty $external.secret) }}
{{- fail "etcd.external.endpoints and etcd.external.secret go together: set both or neither" }}
{{- end }}
{{- $etcd := .Values.etcd }}
{{- if eq (include "navarch.etcdMembers" .) "0" }}
{{- range $name, $default := dict "extraArgs" list "keepData" true "storageClass" "" "size" "8Gi" "snapshotsSize" "20Gi" "quotaGiB" 2 "defragmentEvery" "24h" "snapshotEvery" "6h" "snapshotsKept" 6 }}
{{- if ne (get $etcd $name | toJson) (toJson $default) }}
{{- fail (printf "etcd.%s is for an etcd that the chart runs: leave it out" $name) }}
{{- end }}
{{- end }}
{{- end }}
{{- range $name, $times := dict "size" 4 "snapshotsSize" 3 }}
{{- $size := get $etcd $name }}
{{- if lt (mul (regexFind "^[0-9]+" $size) (get (dict "M" 1 "G" 1024 "T" 1048576) (regexFind "[MGT]" $size))) (mul $etcd.quotaGiB $times 1024) }}
{{- fail (printf "etcd.%s must be at least %d times etcd.quotaGiB, or the volume fills before the quota is reached" $name $times) }}
{{- end }}
{{- end }}
{{- if and (not .Values.networkPolicy.enabled) (or .Values.networkPolicy.apiServerFrom .Values.networkPolicy.metricsFrom) }}
{{- fail "networkPolicy.apiServerFrom and metricsFrom need networkPolicy.enabled" }}
{{- end }}
{{- if and (eq .Values.hub.mode "host") (semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- fail "hub.mode=host needs Kubernetes 1.30 or later" }}
{{- end }}
{{- if ne (empty $api.oidc.issuerURL) (empty $api.oidc.clientID) }}
{{- fail "apiServer.oidc.issuerURL and apiServer.oidc.clientID go together: set both or neither" }}
{{- end }}
{{- if and $api.auditPolicy (not $api.auditPolicy.rules) }}
{{- fail "apiServer.auditPolicy has no rules: add one, such as {level: Metadata}" }}
{{- end }}
{{- if and $api.service.nodePort (eq $api.service.type "ClusterIP") }}
{{- fail "apiServer.service.nodePort needs apiServer.service.type=NodePort or LoadBalancer" }}
{{- end }}
{{- if and $api.service.loadBalancerSourceRanges (ne $api.service.type "LoadBalancer") }}
{{- fail "apiServer.service.loadBalancerSourceRanges needs apiServer.service.type=LoadBalancer" }}
{{- end }}
{{- range $api.extraArgs }}
{{- if or (hasPrefix "--oidc-" .) (hasPrefix "--anonymous-auth" .) }}
{{- fail (printf "apiServer.extraArgs: kube-apiserver refuses %s beside the chart's authentication file: use apiServer.oidc" .) }}
{{- end }}
{{- end }}
{{- if has .Values.certificates.caSecret (list "navarch-keys" "navarch-etcd" "navarch-apiserver" "navarch-controller-manager") }}
{{- fail "certificates.caSecret names a Secret that Navarch writes: give yours another name" }}
{{- end }}
