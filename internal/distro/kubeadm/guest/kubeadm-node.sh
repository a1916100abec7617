# shellcheck shell=bash disable=SC2154,SC2034 # The scripts share their variables.
# Starting a cluster with kubeadm, or joining one.

unit=kubelet
kube_vip_manifest=/etc/kubernetes/manifests/kube-vip.yaml

write_config() {
	fill "$1" | put 600 "/var/lib/pve-k8s/$1"
	recorded kubeadm config validate --config "$state/$1" || die "kubeadm refuses its configuration ($(kubeadm_error)). Correct kubeadm_config."
}

# start_kube_vip KUBECONFIG
start_kube_vip() {
	has kube-vip.yaml || return 0
	fill kube-vip.yaml | sed "s|{{kubeconfig}}|/etc/kubernetes/$1|" | put 600 "$kube_vip_manifest"
}

has_etcd_data() { [[ -e $root/var/lib/etcd/member ]]; }

# Whether this node has begun a cluster, which may be what answers at the API address.
is_own_attempt() { [[ -e $state/initialising ]] && has_etcd_data; }

# Whether this node has begun to join etcd, which may count on its vote by now.
has_entered_etcd() { [[ -e $state/joining ]] && { [[ -s $kubernetes/manifests/etcd.yaml ]] || has_etcd_data; }; }

# require_same_address MARKER compares with the address that the marker was written with.
require_same_address() {
	[[ $(<"$state/$1") == "$node_ip" ]] ||
		die "etcd knows this node as $(<"$state/$1"), but its address is now $node_ip. Reserve its DHCP lease, or replace the node."
}

initialise() {
	if is_own_attempt; then
		require_same_address initialising
	elif has_etcd_data; then
		die "/var/lib/etcd holds a cluster's data, so no new cluster is started here. Restore that cluster, or move the data away."
	fi
	[[ -e $state/initialising ]] || preflight init
	# admin.conf has no rights until init has reached the API, through this very address.
	start_kube_vip super-admin.conf
	mark initialising "$node_ip"
	retry 3 attempt init preflight --skip-token-print || die "kubeadm init failed three times: $(kubeadm_error)"
}

join_once() {
	if ! has_entered_etcd; then
		mark joining "$node_ip" && attempt join preflight
		return
	fi
	# The member must keep running, so only the later phases are repeated. kubeadm finds it in etcd.
	require_same_address joining
	local skipped=preflight,control-plane-prepare,check-etcd
	if [[ -s $root/var/lib/kubelet/pki/kubelet-client-current.pem && -s $kubernetes/kubelet.conf ]]; then
		skipped+=,kubelet-start # It refuses a Node that is Ready.
	fi
	run_kubeadm join "$skipped"
}

join_cluster() {
	[[ -e $state/joining ]] || preflight join
	retry 10 join_once || die "Cannot join the cluster at $(setting endpoint): $(kubeadm_error)"
}

set_aside_etcd_data() {
	say "setting aside the etcd data that a data disk kept from before the rebuild"
	# Between two disks, mv would delete the original before the copy is safe.
	cp -a "$root/var/lib/etcd/member" "$(mktemp -d "$state/old-etcd.XXXXXX")"
	sync
	rm -r "$root/var/lib/etcd/member"
}

join_control_plane() {
	if [[ -e $state/initialising ]]; then # That attempt never reached etcd.
		clear_attempt
		rm -f "$root$kube_vip_manifest" "$state/initialising"
	fi
	retry 60 recorded cluster_answers || die "No cluster with our CA answers at $(setting endpoint) ($(last_output)). This node was not chosen to start one."
	if [[ ! -e $state/joining && ! -e $kubernetes/manifests/etcd.yaml ]] && has_etcd_data; then
		set_aside_etcd_data
	fi
	store_configuration
	join_cluster
}

# Silence at the API address never starts a cluster, but an answer prevents a second one.
should_initialise() {
	is_own_attempt || { [[ $cluster_init == true && ! -e $state/joining ]] && ! cluster_answers 2>/dev/null; }
}

start_control_plane() {
	write_config init.yaml
	[[ -e $state/member ]] || put_secrets /etc/kubernetes/pki
	rmdir "$root/var/lib/etcd/lost+found" 2>/dev/null || true # kubeadm wants a data disk empty.
	rm -f "$state/admin.conf"
	kubeadm init phase kubeconfig admin --config "$state/init.yaml" --kubeconfig-dir "$state"
	if [[ ! -e $state/member ]]; then
		! has kube-vip.yaml || fetch_kube_vip
		if should_initialise; then initialise; else join_control_plane; fi
		mark member
	fi
	[[ -e $state/initialising ]] || retry 10 upgrade_addons || die "Cannot bring kube-proxy and CoreDNS to $version."
	if has schedulable; then
		# MetalLB would not announce from a node with this label.
		retry 10 api label node "$node_name" node.kubernetes.io/exclude-from-external-load-balancers- ||
			die "Cannot label the Node, as the API at $(setting endpoint) does not answer."
	fi
	start_kube_vip admin.conf
	rm "$state/admin.conf"
}

start_node() {
	write_config join.yaml
	if [[ $role != worker ]]; then
		start_control_plane
	elif [[ ! -e $state/member ]]; then
		join_cluster
		mark member
	fi
	sync
}

# reconfigure_node OLD-ADDRESS puts the node's present addresses in its place.
reconfigure_node() {
	edit /var/lib/kubelet/kubeadm-flags.env "s/\\b${1//./\\.}\\b/$node_ip/g${node_ipv6:+; s/(--node-ip=$node_ip,)[0-9a-f:]+/\\1$node_ipv6/}"
}
