#!/bin/sh
# Installs the QEMU guest agent, and touches nothing else.

root=${PVE_K8S_ROOT:-} # Empty in a guest. Tests name a scratch directory.
# cloud-init runs a script once, even if the power fails halfway. It runs this copy at every boot.
again=$root/var/lib/cloud/scripts/per-boot/pve-k8s-agent

# zypper has no other setting for the proxy, and dnf none for its exceptions.
if [ -e "$root/etc/pve-k8s-proxy/env" ]; then
	# shellcheck source=/dev/null
	. "$root/etc/pve-k8s-proxy/env"
	export http_proxy https_proxy no_proxy
fi

install_agent() {
	if command -v apt-get >/dev/null; then
		apt-get -q -o DPkg::Lock::Timeout=300 update
		export DEBIAN_FRONTEND=noninteractive
		dpkg --force-confold --configure -a
		apt-get -q -y -o DPkg::Lock::Timeout=300 --no-install-recommends --fix-broken --reinstall install qemu-guest-agent
	elif command -v dnf >/dev/null; then
		dnf -y install qemu-guest-agent
	else
		zypper --non-interactive install qemu-guest-agent
	fi
}

if [ ! -e "$again" ] && ! command -v qemu-ga >/dev/null; then
	mkdir -p "${again%/*}" && cp "$0" "$again" && sync
fi
for pause in 0 5 15; do
	[ -e "$again" ] || break
	sleep "$pause"
	install_agent && sync && rm "$again"
done
systemctl start --no-block qemu-guest-agent || {
	echo "pve-k8s: cannot install and start qemu-guest-agent. Add it to the image." >&2
	exit 1
}
