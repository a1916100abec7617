#!/bin/sh
# pve-k8s: prepare a template
# Waits for cloud-init, makes the disk fit to be cloned, and gives the verdict as the host name,
# which the guest agent shows to a caller who may only read. A cause travels as a node's does.
set -eu

if [ "${1:-}" != finish ]; then
	# cloud-init is waiting for this script, so the rest runs apart from it.
	cp "$0" /run/pve-k8s-prepare
	exec systemd-run --no-block --unit=pve-k8s-prepare /bin/sh /run/pve-k8s-prepare finish
fi

unpack() { cat >"/run/pve-k8s/$1"; }
mkdir -p /run/pve-k8s
# FILES
report() { python3 -B /run/pve-k8s/report.py "$@" || true; }

proxy=/etc/pve-k8s-proxy
proxy_hook=/var/lib/cloud/instance/boothooks/pve-k8s-prepare-proxy

install_agent() {
	# Again, since a bootstrap in the user data removes the proxy when it ends.
	[ ! -e $proxy_hook ] || sh $proxy_hook
	if command -v apt-get >/dev/null; then
		apt-get update && DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y qemu-guest-agent
	elif command -v dnf >/dev/null; then
		dnf install -y qemu-guest-agent
	else
		# shellcheck source=/dev/null
		(set -a && if [ -e $proxy/env ]; then . $proxy/env; fi && zypper --non-interactive install qemu-guest-agent)
	fi
}

verdict=pve-k8s-failed-cloud-init
# With no agent, the report gets a minute to be read. Powering off is then the one way left to say that it failed.
trap 'printf %.63s "$verdict" >/proc/sys/kernel/hostname && systemctl start qemu-guest-agent || { sleep 60; poweroff; }' EXIT

status=0
cloud-init status --wait >/dev/null || status=$?
if grep -qs '^VARIANT_ID=pve-k8s-failed' /etc/os-release; then
	exit 1 # The user data was a bootstrap, which has given its own cause.
fi
if ! systemctl cat qemu-guest-agent >/dev/null 2>&1; then
	report start $$
	if ! install_agent >>/var/log/cloud-init-output.log 2>&1; then
		echo "Cannot install qemu-guest-agent. Check the guest's gateway, DNS and proxy." | report failed
		exit 1
	fi
	report "done"
fi
# 2 is success with warnings, such as a deprecated key.
if [ "$status" != 0 ] && [ "$status" != 2 ]; then
	module=$(sed -n "s/^ *\"('\([a-z_-]*\)'.*/\1/p" /run/cloud-init/result.json | head -n 1 | tr _ -)
	verdict=pve-k8s-failed-${module:-cloud-init}
	exit 1
fi

verdict=pve-k8s-failed-cleaning
systemctl start qemu-guest-agent
[ ! -e $proxy/remove ] || $proxy/remove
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
