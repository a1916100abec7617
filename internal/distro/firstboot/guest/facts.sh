# shellcheck shell=bash disable=SC2154,SC2034 # The scripts share their variables.
# What differs from node to node. It comes from the NoCloud meta-data.

read_meta_data() {
	local values
	# The pattern keeps the values harmless to sed and YAML.
	values=$(
		python3 - "$root/run/cloud-init/instance-data.json" <<-'END'
			import json, re, sys
			meta = json.load(open(sys.argv[1]))["ds"]["meta_data"]
			keys = "node-name", "local-hostname", "provider-id", "primary-mac", "primary-address", "cluster-init"
			values = [str(meta.get(key, meta.get(key.replace("-", "_"), ""))) for key in keys]
			print("|".join(values))
			sys.exit(not all(re.fullmatch(r"[A-Za-z0-9_.:/-]*", value) for value in values))
		END
	) || die "The meta-data is missing, or holds a name or address with unusual characters."
	IFS='|' read -r node_name host_name provider_id mac static_ip cluster_init <<<"$values"
	node_name=${node_name:-$host_name}
	node_name=${node_name,,}
	[[ -n $node_name && -n $mac ]] || die "The meta-data lacks node-name or primary-mac. This user data is for a pve_k8s_node_vm."
}

# leased_address prefers the address that the node has had. A /32 is kube-vip's.
leased_address() {
	ip -4 -o address show dev "$interface" scope global |
		awk -F '[ /]+' -v had="${node_ip:-}" '$5 != 32 && (!found || $4 == had) { found = $4 } END { print found }'
}

# ipv6_address prefers one that is configured, then the one that the node has had. A /128 that is no lease is a load balancer's.
ipv6_address() {
	ip -6 -o address show dev "$interface" scope global | awk -F '[ /]+' -v had="${node_ipv6:-}" '
		/ (temporary|tentative|dadfailed) / || $5 == 128 && !/ dynamic / { next }
		{ rank = 1 + 4 * !/ deprecated / + 2 * !/ dynamic / + ($4 == had) }
		rank > best { best = rank; found = $4 }
		END { print found }'
}

# find_ipv6 keeps the address that the node has had, if there is none now.
find_ipv6() {
	local found
	has dual-stack || return 0
	found=$(ipv6_address)
	[[ -n $found ]] && node_ipv6=$found
}

find_interface() {
	local link
	for link in "$root"/sys/class/net/*; do
		# A VLAN or bridge on top of the NIC has its MAC too, but no device.
		[[ -e $link/device && $(<"$link/address") == "${mac,,}" ]] || continue
		interface=${link##*/}
		node_ip=${static_ip:-$(leased_address)}
		[[ -n $node_ip ]]
		return
	done
	return 1
}

find_address() {
	if retry 15 find_interface; then
		retry 12 find_ipv6 ||
			die "The cluster is dual stack, but the NIC $mac has no IPv6 address. Give it a static one, or check that a router advertises a prefix on its network."
		return
	fi
	[[ -n ${interface:-} ]] || die "The guest has no NIC with the MAC address $mac. Use an image whose kernel has a driver for it."
	die "The NIC $mac has no IPv4 address. Check its bridge, VLAN and DHCP server."
}

# The facts that the node's configuration holds.
save_facts() { mark facts "$node_name|$provider_id|$mac|$static_ip|$node_ip|$interface|${node_ipv6:-}"; }
load_facts() { IFS='|' read -r node_name provider_id mac static_ip node_ip interface node_ipv6 <"$state/facts"; }

# fill FILE prints a data file with this node's facts in it.
fill() {
	sed -e "s|{{node-name}}|$node_name|g" -e "s|{{node-ip}}|$node_ip|g" -e "s|{{node-ipv6}}|${node_ipv6:-}|g" \
		-e "s|{{provider-id}}|$provider_id|g" -e "s|{{interface}}|$interface|g" "$data/$1"
}
