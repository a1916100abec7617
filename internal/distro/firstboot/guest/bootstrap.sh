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
	alert "BOOTSTRAP FAILED: $(<"$state/failed") See /var/log/cloud-init-output.log, then run /usr/local/lib/pve-k8s/bootstrap.sh or replace the node."
}

enable_service() {
	put 644 "/etc/systemd/system/$1" <"$here/$1"
	systemctl enable --no-reload "$1"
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

load_distribution
! has proxy || [[ -e $proxy_folder/env ]] || die "The proxy is not set up, since cloud-init did not run the boothook pve-k8s-proxy."

if [[ $role == image ]]; then
	repair_packages
	configure_host
	install_kubernetes
	fetch_images
	# The template's clones must get no password, and bring their own settings.
	forget_registries
	! has proxy || "$proxy_folder/remove"
	report "done"
	say "the image is prepared"
	exit 0
fi

# cloud-init runs a script once, even if the power fails halfway.
enable_service pve-k8s-bootstrap.service
enable_service pve-k8s-report.service

repair_packages
ensure python3:python3 # On Rocky Linux 8 and its kin, cloud-init has a Python to itself.
read_meta_data
fresh_machine_id
configure_host
require_data_disks
install_kubernetes
find_address
require_external_routing
# A member was configured with the facts of an earlier run, and follow.sh starts from those.
[[ -e $state/member ]] || save_facts
start_node
enable_service pve-k8s-follow.service
systemctl start --no-block pve-k8s-follow.service
report "done" # First, since nothing runs again after the next line.
mark "done"
rm -rf "$data/pki"
say "$node_name is set up"
