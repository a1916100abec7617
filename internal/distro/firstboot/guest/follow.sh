#!/bin/bash
# Keeps a node's configuration true to the name, the DHCP lease and the IPv6 address of its first NIC.
# With the argument `watch` it stays, and looks every ten seconds.
# shellcheck source-path=SCRIPTDIR disable=SC2154 # The scripts share their variables.
set -euo pipefail
umask 022

here=$(dirname "$0")
. "$here/common.sh"
. "$here/facts.sh"
load_distribution

# A pod on the host's network, such as the CNI's, reads the node's address only when it starts.
# The kubelet starts it again.
stop_host_network_pods() {
	local task pid
	while read -r task pid _; do
		[[ ! $root/proc/$pid/ns/net -ef $root/proc/self/ns/net ]] || containerd_client tasks kill "$task" || true
	done < <(containerd_client tasks list 2>/dev/null)
}

# rename_vip_interface MANIFEST OLD-NAME changes nothing else, since the user may have.
rename_vip_interface() {
	[[ ! -e $root$1 ]] || edit "$1" "/name: vip_interface\$/ { n; s/'$2'/'$interface'/; }"
}

follow() {
	load_facts
	local old_interface=$interface old_ip=$node_ip old_ipv6=$node_ipv6
	find_interface || return 0 # It has no lease for now.
	find_ipv6 || true
	if [[ $role != worker && $node_ip != "$old_ip" ]]; then
		[[ $node_ip == "${refused_ip:-}" ]] ||
			alert "etcd knows this control plane as $old_ip, but its address is now $node_ip. Reserve $old_ip for it in the DHCP server, or replace the node."
		refused_ip=$node_ip node_ip=$old_ip
	fi
	[[ $interface != "$old_interface" || $node_ip != "$old_ip" || $node_ipv6 != "$old_ipv6" ]] || return 0
	say "this node was $old_ip${old_ipv6:+ and $old_ipv6} on $old_interface, and is now $node_ip${node_ipv6:+ and $node_ipv6} on $interface"
	rename_vip_interface "$kube_vip_manifest" "$old_interface"
	reconfigure_node "$old_ip"
	[[ $node_ip == "$old_ip" && $node_ipv6 == "$old_ipv6" ]] || stop_host_network_pods
	systemctl restart --no-block "$unit"
	save_facts
}

while true; do
	[[ ! -e $state/done ]] || follow
	[[ ${1:-} == watch ]] || break
	sleep 10
done
