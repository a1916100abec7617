#!/bin/sh
# pve-k8s: prepare a template
# Waits for cloud-init, makes the disk fit to be cloned, and gives the verdict as the host name,
# which the guest agent shows to a caller who may only read.
set -eu

if [ "${1:-}" != finish ]; then
	# cloud-init is waiting for this script, so the rest runs apart from it.
	cp "$0" /run/pve-k8s-prepare
	exec systemd-run --no-block --unit=pve-k8s-prepare /bin/sh /run/pve-k8s-prepare finish
fi

install_agent() {
	if command -v apt-get >/dev/null; then
		apt-get update && DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y qemu-guest-agent
	elif command -v dnf >/dev/null; then
		dnf install -y qemu-guest-agent
	else
		zypper --non-interactive install qemu-guest-agent
	fi
}

verdict=pve-k8s-failed-cloud-init
# With no agent to tell it, powering off is the one way left to say that it failed.
trap 'printf %.63s "$verdict" >/proc/sys/kernel/hostname && systemctl start qemu-guest-agent || poweroff' EXIT

status=0
cloud-init status --wait >/dev/null || status=$?
if ! systemctl cat qemu-guest-agent >/dev/null 2>&1; then
	install_agent
fi
# 2 is success with warnings, such as a deprecated key.
if [ "$status" != 0 ] && [ "$status" != 2 ]; then
	module=$(sed -n "s/^ *\"('\([a-z_-]*\)'.*/\1/p" /run/cloud-init/result.json | head -n 1 | tr _ -)
	verdict=pve-k8s-failed-${module:-cloud-init}
	exit 1
fi

verdict=pve-k8s-failed-cleaning
systemctl start qemu-guest-agent
cloud-init clean --logs
rm -f /etc/ssh/ssh_host_* /var/lib/dbus/machine-id /var/lib/systemd/credential.secret \
	/var/lib/dhcp/*.leases /var/lib/dhcpcd/duid /var/lib/NetworkManager/*.lease /var/lib/NetworkManager/secret_key \
	/etc/netplan/50-cloud-init.yaml /etc/network/interfaces.d/50-cloud-init /etc/systemd/network/10-cloud-init-*.network \
	/etc/NetworkManager/system-connections/cloud-init-*.nmconnection /etc/udev/rules.d/70-persistent-net.rules
# Empty, not absent: systemd then makes a new id without running its first-boot setup.
: >/etc/machine-id
fstrim --all || true
sync
verdict=pve-k8s-prepared
