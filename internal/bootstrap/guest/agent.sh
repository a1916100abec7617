#!/bin/sh
# Installs the QEMU guest agent, and touches nothing else.

install_agent() {
	if command -v apt-get >/dev/null; then
		apt-get -q -o DPkg::Lock::Timeout=300 update
		DEBIAN_FRONTEND=noninteractive apt-get -q -y -o DPkg::Lock::Timeout=300 --no-install-recommends install qemu-guest-agent
	elif command -v dnf >/dev/null; then
		dnf -y install qemu-guest-agent
	else
		zypper --non-interactive install qemu-guest-agent
	fi
}

for pause in 0 5 15; do
	command -v qemu-ga >/dev/null && break
	sleep "$pause"
	install_agent && break
done
systemctl start --no-block qemu-guest-agent || {
	echo "pve-k8s: cannot install and start qemu-guest-agent. Add it to the image." >&2
	exit 1
}
