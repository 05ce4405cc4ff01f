#!/usr/bin/env bash
# Starts a sandbox, applies examples/ and shows the result. Run it as `make demo`.
set -euo pipefail
cd "$(dirname "$0")/.."

# Shorter than the defaults, so that stopping a member shows within seconds.
bin/navarch sandbox up --manager-flag=--cluster-{status-update-frequency=2s,failure-threshold=5s,success-threshold=2s} >/dev/null
ln -sf "$(bin/navarch sandbox which kubectl)" bin/kubectl
KUBECONFIG=$(bin/navarch sandbox status | sed -n 's/^Kubeconfig: //p')
export KUBECONFIG PATH=$PWD/bin:$PATH

show() { printf '\n$ %s\n' "$*"; "$@"; }
show kubectl apply -f examples/ --context hub
show kubectl rollout status deployment/web -n shop --timeout=2m --context hub
show kubectl get deployment web -n shop --context hub
show navarch status deployment/web -n shop --context hub

cat <<TEXT

Try next:
  export KUBECONFIG=$(printf %q "$KUBECONFIG") PATH=$(printf %q "$PWD/bin"):\$PATH
  kubectl scale deployment/web -n shop --replicas=12
  kubectl get pods -n shop --context member1
  navarch sandbox stop member3; navarch status --watch
  navarch sandbox start member3
  navarch sandbox down
TEXT
