#!/bin/bash
# Makes this machine a Kubernetes node. After a failure it may be run again, and is at each boot.
# shellcheck source-path=SCRIPTDIR
set -Eeuo pipefail
umask 022
export HOME=${HOME:-/root}

here=$(dirname "$0")
. "$here/common.sh"
. "$here/packages.sh"
. "$here/facts.sh"
. "$here/host.sh"

# report COMMAND tells the provider, through the guest agent. It leaves a process behind, which must not keep the lock.
report() { python3 -B "$here/report.py" "$@" 9>&- || say "cannot report to the provider"; }

# The provider, the VM's console, the journal and `cloud-init status` all show a failure.
report_failure() {
	local status=$?
	((status != 0)) || return 0
	[[ -s $state/failed ]] || echo "A command failed in ${step:-the first steps}." >"$state/failed"
	report failed <"$state/failed"
	local message
	message="BOOTSTRAP FAILED: $(<"$state/failed") See /var/log/cloud-init-output.log, then run /usr/local/lib/pve-k8s/bootstrap.sh or replace the node."
	say "$message"
	logger -p user.crit -t pve-k8s "$message" || true
	{ echo "$message" >>"$root/dev/console"; } 2>/dev/null || true
}

mkdir -p "$state"
chmod 700 "$state"
exec 9>"$state/lock"
flock 9
if [[ -e $state/done ]]; then
	say "this node is already set up"
	exit 0
fi
rm -f "$state/failed"
trap report_failure EXIT
trap 'step=${FUNCNAME[0]:-main}' ERR
report start $$

role=$(setting role)
distribution=$(setting distribution)
for script in "$here/$distribution"*.sh; do
	# shellcheck source=/dev/null
	. "$script"
done

if [[ $role == image ]]; then
	configure_host
	install_kubernetes
	fetch_images
	report "done"
	say "the image is prepared"
	exit 0
fi

# cloud-init runs a script once, even if the power fails halfway.
for service in pve-k8s-bootstrap.service pve-k8s-report.service; do
	put 644 "/etc/systemd/system/$service" <"$here/$service"
	systemctl enable --no-reload "$service"
done

read_meta_data
fresh_machine_id
configure_host
install_kubernetes
find_address
start_node
report "done" # First, since nothing runs again after the next line.
touch "$state/done"
rm -rf "$data/pki"
say "$node_name is set up"
