#!/bin/sh
# Makes the external NIC's routing a service, which starts at every boot.
set -eu
root=${PVE_K8S_ROOT:-} # Empty in a guest. Tests name a scratch directory.
lib=/usr/local/lib/pve-k8s-external
umask 022
mkdir -p "$root$lib" "$root/etc/systemd/system"

cat >"$root$lib/routing.sh" <<'END_OF_FILE'
@ROUTING@
END_OF_FILE

cat >"$root$lib/packages.sh" <<'END_OF_FILE'
#!/bin/sh
for pause in 0 5 15 30; do
	command -v nft >/dev/null && exit
	sleep "$pause"
	if command -v apt-get >/dev/null; then
		apt-get -q -o DPkg::Lock::Timeout=300 update
		export DEBIAN_FRONTEND=noninteractive
		# A power cut may have interrupted dpkg.
		dpkg --force-confold --configure -a || apt-get -q -y -o DPkg::Lock::Timeout=300 --fix-broken install
		apt-get -q -y -o DPkg::Lock::Timeout=300 --no-install-recommends install nftables
	elif command -v dnf >/dev/null; then
		dnf -y install nftables
	else
		zypper --non-interactive install nftables
	fi && sync && exit
done
echo "pve-k8s: cannot install nftables. Add it to the image." >&2
exit 1
END_OF_FILE

cat >"$root/etc/systemd/system/pve-k8s-external.service" <<END_OF_FILE
[Unit]
Description=Route replies by the external NIC
After=network-online.target nftables.service
Wants=network-online.target
StartLimitIntervalSec=0

[Service]
EnvironmentFile=-/etc/environment
ExecStartPre=/bin/sh $lib/packages.sh
ExecStartPre=/bin/sh $lib/routing.sh
ExecStart=/bin/sh $lib/routing.sh watch
TimeoutStartSec=15min
Restart=always
RestartSec=5

[Install]
WantedBy=multi-user.target
END_OF_FILE

sync
systemctl enable pve-k8s-external.service
systemctl restart pve-k8s-external.service || {
	echo "pve-k8s: the external NIC is not routed. See journalctl -u pve-k8s-external." >&2
	exit 1
}
