#!/bin/bash
# Installs pve-k8s-disks as a service, since a later boot may not have this script, and runs it.
# With the argument "running" it takes on only the disks that it can mount under a running node.
set -euo pipefail
umask 022
root=${PVE_K8S_ROOT:-} # Empty in a guest. Tests name a scratch directory.
program=/usr/local/sbin/pve-k8s-disks
units=/etc/systemd/system
changed=false

# put MODE FILE writes its input, whole or not at all.
put() {
	local text file=$root$2
	text=$(cat)
	[[ ! -f $file || $(<"$file") != "$text" ]] || return 0
	mkdir -p "${file%/*}"
	echo "$text" >"${file%/*}/.new"
	chmod "$1" "${file%/*}/.new"
	sync "${file%/*}/.new"
	mv "${file%/*}/.new" "$file"
	changed=true
}

put 755 $program <<'END_OF_PROGRAM'
{{program}}
END_OF_PROGRAM

put 644 $units/pve-k8s-disks.service <<END
[Unit]
Description=Mount the data disks
DefaultDependencies=no
After=local-fs.target systemd-udev-trigger.service
Before=sysinit.target cloud-init.service cloud-init-network.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/bash $program
StandardError=journal+console

[Install]
WantedBy=sysinit.target
END
mkdir -p "$root$units/sysinit.target.wants"
ln -sf $units/pve-k8s-disks.service "$root$units/sysinit.target.wants/"

for unit in containerd crio docker kubelet k3s k3s-agent rke2-server rke2-agent k0scontroller k0sworker; do
	put 644 "$units/$unit.service.d/pve-k8s-disks.conf" <<<$'[Unit]\nRequires=pve-k8s-disks.service\nAfter=pve-k8s-disks.service'
done

put 644 /etc/udev/rules.d/90-pve-k8s-disks.rules <<END
ACTION=="change", SUBSYSTEM=="block", KERNEL=="vd*", ENV{RESIZE}=="1", RUN+="/usr/bin/systemd-run --no-block /bin/bash $program grow"
END
! $changed || systemctl daemon-reload

while read -r -u 3 name fstype path kept; do
	if [[ ${1:-} == running ]]; then
		bash "$root$program" add "$name" "$fstype" "$path"
	else
		[[ -z $kept || -e $root/etc/pve-k8s-disks/$name ]] || put 644 "/var/lib/pve-k8s-disks/$name.kept" </dev/null
		put 644 "/etc/pve-k8s-disks/$name" <<<"$fstype $path"
	fi
done 3<<'END_OF_DISKS'
{{disks}}
END_OF_DISKS
[[ ${1:-} == running ]] || exec bash "$root$program"
