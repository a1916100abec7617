#!/bin/sh
# cloud-init runs this at every boot, just before the user's scripts and the bootstrap. It marks those
# as run before it starts them, so a power cut would skip them for good. Once the bootstrap has begun,
# its own service takes over.
root=${PVE_K8S_ROOT:-} # Empty in a guest. Tests name a scratch directory.
[ -e "$root/var/lib/pve-k8s/done" ] ||
	[ -L "$root/etc/systemd/system/cloud-init.target.wants/pve-k8s-bootstrap.service" ] ||
	rm -f "$root/var/lib/cloud/instance/sem/config_scripts_user"
