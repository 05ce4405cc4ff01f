#!/usr/bin/env bash
# Installs what a kubelet needs of Debian's or Ubuntu's packages, if any is missing.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
missing=()
for need in containerd:containerd runc:runc /usr/lib/cni/ptp:containernetworking-plugins iptables:iptables ip:iproute2 conntrack:conntrack nsenter:util-linux; do
  command -v "${need%:*}" >/dev/null || missing+=("${need#*:}")
done
((${#missing[@]})) || exit 0

if ((EUID != 0)) || ! command -v apt-get >/dev/null; then
  echo "The chart's specs need Linux, root, and these packages: ${missing[*]}" >&2
  exit 1
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
