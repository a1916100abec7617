# shellcheck shell=bash disable=SC2154 # common.sh sets root, data and state.
# What any Kubernetes node needs of its operating system.

# Clones of a careless template share its machine id, and with it their DHCP lease. The SMBIOS UUID
# is what systemd itself picks under KVM when the image has none.
fresh_machine_id() {
	[[ ! -e $state/machine-id ]] || return 0
	local id source=$root/sys/class/dmi/id/product_uuid
	[[ -r $source ]] || source=/proc/sys/kernel/random/uuid
	id=$(tr -d '-' <"$source" | tr 'A-F' 'a-f')
	if [[ $id != "$(cat "$root/etc/machine-id")" ]]; then
		echo "$id" >"$root/etc/machine-id"
		[[ ! -f $root/var/lib/dbus/machine-id ]] || ln -sf /etc/machine-id "$root/var/lib/dbus/machine-id"
		systemctl try-restart systemd-journald
		# Take now the lease that the next boot will get.
		[[ -n $static_ip ]] || systemctl try-restart systemd-networkd
	fi
	mark machine-id
}

start_guest_agent() {
	ensure qemu-ga:qemu-guest-agent
	# udev starts it on later boots. A VM without the agent's port still makes a node.
	systemctl start --no-block qemu-guest-agent || say "the guest agent did not start"
}

swap_off() {
	swapoff -a
	[[ ! -f $root/etc/fstab ]] || edit /etc/fstab 's/^[[:space:]]*[^#[:space:]]+[[:space:]]+[^[:space:]]+[[:space:]]+swap[[:space:]]/#&/'
	systemctl mask swap.target # systemd also finds swap partitions by itself.
}

# A kernel that forwards drops the routes from router advertisements, unless accept_ra is 2 by then. It stays 0 where
# systemd-networkd or NetworkManager reads them, and pods' links must never get it.
ipv6_settings() {
	local link setting
	for link in "$root"/sys/class/net/*; do
		setting=net/ipv6/conf/${link##*/}/accept_ra
		[[ ! -e $link/device || $(cat "$root/proc/sys/$setting" 2>/dev/null) != [12] ]] || echo "-$setting = 2"
	done
	echo "net.ipv6.conf.all.forwarding = 1"
}

configure_kernel() {
	! has dual-stack || [[ -e $root/proc/sys/net/ipv6 ]] || die "The cluster is dual stack, but the image's kernel has IPv6 turned off. Remove ipv6.disable from its command line."
	printf '%s\n' overlay br_netfilter | put 644 /etc/modules-load.d/pve-k8s.conf
	if [[ $package_manager == dnf ]] && ! modprobe -a overlay br_netfilter; then
		# Rocky Linux 10 and its kin ship br_netfilter apart, and their cloud images leave that package out.
		install_packages "kernel-modules-extra-$(uname -r)"
	fi
	modprobe -a overlay br_netfilter || die "The kernel lacks overlay or br_netfilter. Use an image with a generic or cloud kernel."
	{
		printf '%s = 1\n' net.bridge.bridge-nf-call-iptables net.bridge.bridge-nf-call-ip6tables net.ipv4.ip_forward
		! has dual-stack || ipv6_settings
	} | put 644 /etc/sysctl.d/99-zz-pve-k8s.conf
	sysctl -q -p "$root/etc/sysctl.d/99-zz-pve-k8s.conf"
}

has_timesyncd() { [[ -e $root/lib/systemd/systemd-timesyncd || -e $root/usr/lib/systemd/systemd-timesyncd ]]; }

configure_chrony() {
	local sources=/etc/chrony/sources.d unit=chrony
	sed 's/.*/server & iburst prefer/' "$data/ntp" | put 644 "$sources/pve-k8s.sources"
	if [[ -e $root/etc/chrony.conf ]]; then # Red Hat's layout, which does not read that directory.
		unit=chronyd
		grep -qxF "sourcedir $sources" "$root/etc/chrony.conf" || edit /etc/chrony.conf "\$a sourcedir $sources"
	fi
	{ systemctl enable "$unit" && systemctl restart "$unit"; } || die "$unit does not start with the servers in ntp ($(unit_error "$unit")). See journalctl -u $unit."
}

configure_time() {
	has ntp || return 0
	[[ $package_manager != dnf ]] || has_timesyncd || ensure chronyd:chrony
	if installed chronyd; then
		configure_chrony
		return
	fi
	has_timesyncd || install_packages systemd-timesyncd
	printf '[Time]\nNTP=\nNTP=%s\n' "$(paste -sd ' ' "$data/ntp")" | put 644 /etc/systemd/timesyncd.conf.d/pve-k8s.conf
	systemctl enable systemd-timesyncd
	systemctl restart systemd-timesyncd
}

# cloud-init goes on after the routing's script has failed. Its service is active once the routes are in place.
require_external_routing() {
	[[ -e $root/etc/systemd/system/pve-k8s-external.service ]] || return 0
	retry 8 systemctl is-active --quiet pve-k8s-external ||
		die "The external network is not routed ($(unit_error pve-k8s-external)). See journalctl -u pve-k8s-external."
}

# cloud-init also goes on after a data disk has failed to mount. The node's resource brings this script, if it has such a disk.
require_data_disks() {
	[[ -e $root/usr/local/sbin/pve-k8s-disks ]] || return 0
	recorded "$BASH" "$root/usr/local/sbin/pve-k8s-disks" 9>&- ||
		die "Cannot mount every data disk: $(sed -n 's/^pve-k8s: //p' "$state/output" | paste -sd ' ')"
}

configure_host() {
	start_guest_agent
	ensure modprobe:kmod sysctl:procps ip:iproute2
	swap_off
	configure_kernel
	configure_time
}
