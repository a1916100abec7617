#!/bin/bash
# Mounts the data disks. Each has a file in /etc/pve-k8s-disks, named for its serial, that holds FSTYPE and PATH.
#   pve-k8s-disks                        mounts them all, and may be run again after a failure
#   pve-k8s-disks grow                   lets the mounted ones fill their disks
#   pve-k8s-disks add NAME FSTYPE PATH   mounts one more on a running node, or prints "occupied NAME"
set -uo pipefail
export PATH=$PATH:/usr/sbin:/sbin
umask 022
root=${PVE_K8S_ROOT:-} # Empty in a guest. Tests name a scratch directory.
table=$root/etc/pve-k8s-disks
state=$root/var/lib/pve-k8s-disks
placeholder=pve-k8s-no-disk
stopped=()

fail() {
	echo "pve-k8s: the data disk $name is not mounted at $path: $*" >&2
	return 1
}

note() { touch "$state/$name.$1" && sync -f "$state"; }

# locate NAME PATH sets the variables that the other functions read.
locate() {
	name=$1 path=$2
	device=$root/dev/disk/by-id/virtio-$name target=$(realpath -m "$root$path")
}

is_mounted() { [[ -b $device ]] && findmnt --source "$(realpath "$device")" --mountpoint "$target" >/dev/null; }

await_device() {
	for _ in {1..30}; do
		[[ ! -b $device ]] || break
		sleep 1
	done
	[[ -b $device ]] || fail "the VM has no disk with this serial." || return
	[[ $(lsblk -ndo TYPE "$(realpath "$device")") != part ]] || fail "$device is a partition of another disk."
}

# probe sets found to the disk's file system, or to nothing for a disk that is certainly blank.
probe() {
	local status=0 size signatures
	found=$(blkid -p -o value -s TYPE "$device") || status=$?
	if ((status == 0)); then
		[[ $found =~ ^(ext[234]|xfs|btrfs)$ ]] || fail "it holds ${found:-a partition table}, and is left as it is."
		return
	fi
	# blkid also says 2 when it cannot read. wipefs also lists damaged signatures, and a GPT's copy at the end.
	((status == 2)) && size=$(blockdev --getsize64 "$device") && signatures=$(wipefs --no-act "$device") &&
		dd if="$device" of=/dev/null bs=1M count=1 status=none &&
		dd if="$device" of=/dev/null bs=1M skip=$((size / 1048576 - 1)) status=none ||
		fail "it cannot be probed, and is left as it is." || return
	[[ -z $signatures ]] || fail "it holds a signature, which wipefs lists, and is left as it is." || return
	[[ ! -e $state/$name.used ]] || fail "its file system is gone. Repair it, or remove $state/$name.used to have it formatted." || return
	# The boot disk before this one was told to mount it. Only zeros show that it never did, or that the disk is a new one.
	[[ ! -e $state/$name.kept ]] || cmp -s -n $((size < 1 << 28 ? size : 1 << 28)) "$device" /dev/zero ||
		fail "its file system is gone. Repair it, or remove $state/$name.kept to have it formatted."
}

install_package() {
	if command -v apt-get >/dev/null; then
		apt-get -q -o DPkg::Lock::Timeout=120 update
		DEBIAN_FRONTEND=noninteractive apt-get -q -y -o DPkg::Lock::Timeout=120 --no-install-recommends install "$1"
	elif command -v dnf >/dev/null; then
		dnf -y install "$1"
	else
		zypper --non-interactive install "$1"
	fi
}

format() {
	local package=e2fsprogs
	[[ $fstype != xfs ]] || package=xfsprogs
	command -v "mkfs.$fstype" >/dev/null || install_package "$package" >&2
	command -v "mkfs.$fstype" >/dev/null || fail "$package cannot be installed. Add it to the image." || return
	note filling && "mkfs.$fstype" -q "$device" >&2 || fail "mkfs.$fstype failed." || return
	found=$fstype
}

# fill gives a new file system what the image has at the path, such as pulled images. A power cut repeats it.
fill() {
	local staging=$root/run/pve-k8s-disks status=0
	mkdir -p "$staging" && mount -t "$found" "$device" "$staging" || return
	rmdir "$staging/lost+found" 2>/dev/null # etcd and databases want an empty directory.
	cp -ax "$target/." "$staging/" || status=$?
	umount "$staging" && ((status == 0)) && rm "$state/$name.filling" && sync -f "$state"
}

grow() {
	case $(findmnt -no FSTYPE --mountpoint "$target" | tail -n 1) in
	ext*) resize2fs "$device" ;;
	xfs) xfs_growfs -d "$target" ;;
	esac >/dev/null 2>&1 || echo "pve-k8s: the file system of the data disk $name cannot be grown" >&2
}

mount_disk() {
	mkdir -p "$target" || fail "the directory cannot be made." || return
	await_device && probe || return
	[[ -n $found ]] || format || return
	if [[ $found == ext* ]] && ! findmnt --source "$(realpath "$device")" >/dev/null; then
		e2fsck -p "$device" >/dev/null
		(($? < 4)) || fail "its file system is damaged. Run e2fsck on it." || return
	fi
	[[ ! -e $state/$name.filling ]] || fill || fail "its new file system cannot take what the image has there. Grow the disk, or run wipefs -a on it if mkfs was cut off." || return
	note used && rm -f "$state/$name.kept" && mount -t "$found" "$device" "$target" || fail "mount refuses it, and it is left as it is." || return
	! command -v restorecon >/dev/null || restorecon "$target"
	grow
}

# stop_dependants is for a first boot, at which an image's container runtime may have started already.
stop_dependants() {
	local units states i
	units=("$root"/etc/systemd/system/*.service.d/pve-k8s-disks.conf)
	units=("${units[@]%.d/*}") && units=("${units[@]##*/}")
	mapfile -t states < <(systemctl is-active "${units[@]}")
	for i in "${!states[@]}"; do
		[[ ${states[i]} != active ]] || { systemctl stop "${units[i]}" && stopped+=("${units[i]}"); }
	done
}

mount_or_block() {
	! is_mounted || return 0
	stop_dependants
	[[ $(findmnt -no SOURCE --mountpoint "$target" | tail -n 1) != "$placeholder" ]] || umount "$target"
	mount_disk && return
	# Whatever does not wait for this service fails too, and does not fill the boot disk.
	mount -t tmpfs -o ro,size=4k,mode=755 "$placeholder" "$target"
	return 1
}

grow_if_mounted() { ! is_mounted || grow; }

# each_disk FUNCTION goes from a path to those below it.
each_disk() {
	local file status=0
	while read -r -u 3 fstype path name; do
		locate "$name" "$path"
		"$1" || status=1
	done 3< <(for file in "$table"/*; do [[ ! -f $file ]] || echo "$(<"$file") ${file##*/}"; done | LC_ALL=C sort -k 2,2)
	return $status
}

# add changes nothing that a later boot depends on until the disk is mounted.
add() {
	fstype=$2
	locate "$1" "$3"
	if ! is_mounted; then
		if [[ -n $(ls -A "$target" 2>/dev/null) ]]; then
			echo "occupied $name"
			return
		fi
		mount_disk || return
	fi
	echo "$fstype $path" >"$table/.new" && sync "$table/.new" && mv "$table/.new" "$table/$name" && sync -f "$table"
}

mkdir -p "$state" "$table"
exec 9>"$state/lock"
flock 9
case ${1:-} in
add) add "${@:2}" ;;
grow) each_disk grow_if_mounted ;;
*)
	each_disk mount_or_block
	status=$?
	((${#stopped[@]} == 0)) || systemctl start --no-block "${stopped[@]}"
	exit $status
	;;
esac
