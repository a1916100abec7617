#!/bin/sh
# Gives a clone its own copy of what a template that was never cleaned would hand to every clone.
# Each value follows from the VM's UUID, so a rebuilt node is the same to its DHCP server and its storage.
root=${PVE_K8S_ROOT:-} # Empty in a guest. Tests name a scratch directory.
uuid='{{uuid}}' name='{{name}}'
finished=$root/var/lib/pve-k8s-identity
[ "$(cat "$finished" 2>/dev/null)" != "$uuid" ] || exit 0
id=$(echo "$uuid" | tr -d -)

# replace FILE TEXT leaves a file alone that the image lacks: its package makes a new one.
replace() { [ ! -s "$root$1" ] || echo "$2" >"$root$1"; }

# cloud-init leaves the image's name where preserve_hostname is set, as Ubuntu's installer does.
if [ "$(cut -d . -f 1 "$root/etc/hostname" 2>/dev/null)" != "${name%%.*}" ]; then
	echo "$name" >"$root/etc/hostname"
	[ -n "$root" ] || echo "$name" >/proc/sys/kernel/hostname
fi

# This is the id that systemd itself picks under KVM when the image has none.
if [ "$(cat "$root/etc/machine-id" 2>/dev/null)" != "$id" ]; then
	echo "$id" >"$root/etc/machine-id"
	[ ! -f "$root/var/lib/dbus/machine-id" ] || ln -sf /etc/machine-id "$root/var/lib/dbus/machine-id"
	systemctl --no-block try-restart systemd-journald
	# networkd makes its DUID from that id. Take now the lease that the next boot will get.
	if grep -qsE '^DHCP=(yes|true|ipv)' "$root"/run/systemd/network/*.network "$root"/etc/systemd/network/*.network &&
		systemctl is-active --quiet systemd-networkd; then
		systemctl restart systemd-networkd
		"$root/usr/lib/systemd/systemd-networkd-wait-online" --any --operational-state=routable --timeout=60
	fi
fi

authority=$(sed -n 's/^InitiatorName=\(iqn\.[^:]*\).*/\1/p' "$root/etc/iscsi/initiatorname.iscsi" 2>/dev/null | tail -n 1)
if grep -qs '^InitiatorName=' "$root/etc/iscsi/initiatorname.iscsi"; then
	replace /etc/iscsi/initiatorname.iscsi "InitiatorName=${authority:-iqn.2005-03.org.open-iscsi}:$id"
	systemctl --no-block try-restart iscsid 2>/dev/null
fi
replace /etc/nvme/hostnqn "nqn.2014-08.org.nvmexpress:uuid:$uuid"
replace /etc/nvme/hostid "$uuid"

# cloud-init keeps the image's keys where ssh_deletekeys is false, and may be set to make none.
for key in "$root"/etc/ssh/ssh_host_*_key; do
	[ -e "$key" ] || break
	rm -f "$root"/etc/ssh/ssh_host_*_key*
	ssh-keygen -q -t ed25519 -N '' -f "$root/etc/ssh/ssh_host_ed25519_key"
	break
done

mkdir -p "${finished%/*}"
echo "$uuid" >"$finished"
sync "$finished"
