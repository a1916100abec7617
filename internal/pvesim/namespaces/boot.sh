#!/bin/sh
# The first process of a guest's new namespaces. It builds the guest's view of the machine and becomes
# its systemd. The guest is root on this machine's kernel, so most of this keeps its ordinary work,
# such as sysctl, swapoff and modprobe, from reaching the machine. It is no defence against a hostile guest.
set -eu
image=$1 disk=$2 uuid=$3 console=$4 agent_port=$5
read -r _
mount --make-rprivate /

# put PATH writes standard input to a file in the guest.
put() { mkdir -p ".${1%/*}" && cat >".$1"; }
# cover PATH TEXT lays a plain file over one of the kernel's.
cover() { echo "$2" | put "/run/host$1" && mount --bind "./run/host$1" ".$1"; }
read_only() { mount --bind ".$1" ".$1" && mount -o remount,bind,ro ".$1"; }

mount_root() {
	mkdir -p "$disk/upper" "$disk/work" "$disk/root"
	mount -t overlay -o "lowerdir=$image,upperdir=$disk/upper,workdir=$disk/work" overlay "$disk/root"
	cd "$disk/root"
	# Containers' overlays cannot be made on top of another.
	for name in containerd kubelet; do
		mkdir -p "$disk/$name" "var/lib/$name"
		mount --bind "$disk/$name" "var/lib/$name"
	done
	mkdir -p var/lib/cloud/seed/nocloud
	mount -o bind,ro "$disk/seed" var/lib/cloud/seed/nocloud
	mount -t tmpfs -o mode=755 tmpfs run
}

mount_dev() {
	mount -t tmpfs -o mode=755 tmpfs dev
	cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty dev
	mkdir dev/pts dev/virtio-ports
	mount -t devpts -o newinstance,ptmxmode=666,gid=5 devpts dev/pts
	ln -s pts/ptmx dev/ptmx
	ln -s null dev/kmsg # The kubelet must be able to open it.
	touch dev/console && mount --bind "$console" dev/console
	port=dev/virtio-ports/org.qemu.guest_agent.0
	[ -z "$agent_port" ] || { touch $port && mount --bind "$agent_port" $port; }
}

mount_proc() {
	mount -t proc proc proc
	read_only /proc/sys
	# Only these settings belong to the guest's own namespace.
	mount --bind proc/sys/net proc/sys/net && mount -o remount,bind,rw proc/sys/net
	[ ! -e proc/sysrq-trigger ] || read_only /proc/sysrq-trigger
	cover /proc/swaps "Filename Type Size Used Priority"
	cover /proc/sys/kernel/random/boot_id "$(cat /proc/sys/kernel/random/uuid)"
	# The kubelet insists on setting these.
	for name in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
		cover "/proc/sys/$name" 0
	done
}

mount_sys() {
	mkdir -p run/host/sys
	mount -t sysfs -o ro sysfs run/host/sys
	mount -t sysfs -o ro sysfs sys
	mount -t tmpfs -o mode=755 tmpfs sys/class
	mkdir sys/class/net && mount --bind run/host/sys/class/net sys/class/net
	echo "$uuid" | put /sys/class/dmi/id/product_uuid
	mount -t tmpfs -o mode=755 tmpfs sys/fs/cgroup
}

# A veth has neither a device nor a permanent MAC address, by which a VM's NIC is told from a bridge.
disguise_nics() {
	for nic in sys/devices/virtual/net/*; do
		[ "$(cat "$nic/type")" = 1 ] || continue # Not Ethernet.
		mount -t tmpfs -o mode=755 tmpfs "$nic"
		for file in "run/host/$nic"/*; do ln -s "/$file" "$nic"; done
		mkdir "$nic/device"
		printf '[Manager]\nDefaultEnvironment=SYSTEMD_DEVICE_VERIFY_SYSFS=0\n' | put /run/systemd/system.conf.d/veth.conf
		printf '[Match]\nPermanentMACAddress=\n' | put "/run/systemd/network/10-netplan-${nic##*/}.network.d/veth.conf"
	done
}

# The modules that Kubernetes needs must be in this machine's kernel already.
declare_modules() {
	release=$(uname -r)
	[ ! -e "usr/lib/modules/$release/modules.builtin.bin" ] || return 0
	printf 'kernel/%s.ko\n' fs/overlayfs/overlay net/bridge/br_netfilter | put "/usr/lib/modules/$release/modules.builtin"
	chroot . depmod "$release" 2>/dev/null
}

adjust_units() {
	units=run/systemd/system
	mkdir -p $units
	for unit in systemd-sysctl.service systemd-binfmt.service systemd-modules-load.service systemd-remount-fs.service systemd-pstore.service \
		apparmor.service console-getty.service proc-sys-fs-binfmt_misc.automount sys-kernel-config.mount sys-kernel-debug.mount \
		sys-kernel-tracing.mount sys-fs-fuse-connections.mount dev-hugepages.mount; do
		ln -s /dev/null "$units/$unit"
	done
	[ -n "$agent_port" ] || return 0
	# Without udev, nothing would announce the agent's port or start the agent.
	# A freeze or a trim would reach this machine's disk through the directories that are bound in.
	put /run/systemd/system/qemu-guest-agent.service <<-'END'
		[Unit]
		ConditionPathExists=/usr/sbin/qemu-ga
		[Service]
		ExecStart=-/usr/sbin/qemu-ga --block-rpcs=guest-fsfreeze-freeze,guest-fsfreeze-freeze-list,guest-fstrim
		Restart=always
	END
	mkdir $units/multi-user.target.wants && ln -s ../qemu-guest-agent.service $units/multi-user.target.wants
}

mount_root
mount_dev
mount_proc
mount_sys
disguise_nics
declare_modules
adjust_units
mkdir run/host/old
pivot_root . run/host/old
umount --lazy /run/host/old
mount --make-rshared /

# shellcheck disable=SC2016 # The inner shell expands these.
exec unshare --cgroup sh -ec '
	for options in $(cut -d : -f 2 /proc/self/cgroup); do
		mkdir "/sys/fs/cgroup/${options#name=}"
		case $options in name=*) none=none, ;; *) none= ;; esac
		mount -t cgroup -o "$none$options" cgroup "/sys/fs/cgroup/${options#name=}"
	done
	exec setpriv --bounding-set -sys_time,-sys_module,-sys_rawio,-sys_boot,-syslog,-mac_admin,-audit_control,-wake_alarm \
		env -i container=pvesim /sbin/init SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1 \
		systemd.unified_cgroup_hierarchy=0 systemd.legacy_systemd_cgroup_controller=1' </dev/null
