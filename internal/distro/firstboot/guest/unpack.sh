#!/bin/bash
# Unpacks the files that make this machine a Kubernetes node, and runs them.
set -euo pipefail
root=${PVE_K8S_ROOT:-}
mkdir -p "$root/etc" "$root/usr/local/lib"
umask 077
rm -rf "$root/etc/pve-k8s" "$root/usr/local/lib/pve-k8s" # A prepared image has its own.

unpack() {
	mkdir -p "$root${1%/*}"
	base64 -d >"$root$1"
}

# FILES
chmod 700 "$root/usr/local/lib/pve-k8s/bootstrap.sh"
sync
exec "$root/usr/local/lib/pve-k8s/bootstrap.sh" </dev/null
