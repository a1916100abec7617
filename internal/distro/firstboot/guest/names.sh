#!/bin/sh
# Gives each NIC the name that netplan has for it. cloud-init cannot rename a NIC that the initramfs
# has brought up, as Ubuntu 26.04's does. The NIC then lacks its settings, and changes its name at the next boot.
root=${PVE_K8S_ROOT:-} # Empty in a guest. Tests name a scratch directory.
renamed=false

for rule in "$root"/run/systemd/network/10-netplan-*.link; do
	[ -e "$rule" ] || continue
	mac=$(sed -nE '/^\[Link\]/q; s/^(Permanent)?MACAddress=//p' "$rule" | tr 'A-F' 'a-f')
	name=$(sed -n 's/^Name=//p' "$rule")
	if [ -z "$mac" ] || [ -z "$name" ] || [ -e "$root/sys/class/net/$name" ]; then continue; fi
	for link in "$root"/sys/class/net/*; do
		# A VLAN or bridge on top of the NIC has its MAC too, but no device.
		if [ ! -e "$link/device" ] || [ "$(cat "$link/address")" != "$mac" ]; then continue; fi
		ip link set dev "${link##*/}" down
		if ip link set dev "${link##*/}" name "$name" up; then
			renamed=true
		else
			echo "pve-k8s: cannot rename ${link##*/} to $name" >&2
			ip link set dev "${link##*/}" up
		fi
		break
	done
done

# systemd-networkd configures a renamed NIC anew. What cloud-init does next needs the network.
if $renamed && systemctl is-active --quiet systemd-networkd; then
	"$root/usr/lib/systemd/systemd-networkd-wait-online" --any --ipv4 --operational-state=routable --timeout=60 ||
		echo "pve-k8s: no NIC has an address yet" >&2
fi
