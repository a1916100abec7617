# shellcheck shell=bash disable=SC2154 # The scripts share their variables.
# Starting a cluster with kubeadm, or joining one.

kubernetes=$root/etc/kubernetes

write_config() {
	fill "$1" | put 600 "/var/lib/pve-k8s/$1"
	kubeadm config validate --config "$state/$1" || die "kubeadm refuses its configuration. Correct kubeadm_config."
}

# start_kube_vip KUBECONFIG
start_kube_vip() {
	has kube-vip.yaml || return 0
	fill kube-vip.yaml | sed "s|{{kubeconfig}}|/etc/kubernetes/$1|" | put 600 /etc/kubernetes/manifests/kube-vip.yaml
}

initialise() {
	[[ ! -e $root/var/lib/etcd/member ]] ||
		die "/var/lib/etcd holds a cluster's data, so no new cluster is started here. If it is only a failed first attempt, run kubeadm reset."
	retry 5 kubeadm init phase preflight --config "$state/init.yaml" || die "kubeadm's checks failed, or its images cannot be pulled."
	# admin.conf has no rights until init has reached the API, through this very address.
	start_kube_vip super-admin.conf
	touch "$state/initialising"
	kubeadm init --config "$state/init.yaml" --skip-token-print || die "kubeadm init failed."
}

# Whether what answers at the API address may be this node's own unfinished init.
is_own_attempt() { [[ -e $state/initialising && -e $root/var/lib/etcd/member ]]; }

# join_once clears what a failed attempt left, unless etcd may count on this node by now.
join_once() {
	[[ ! -e $kubernetes/manifests/etcd.yaml ]] ||
		die "kubeadm join failed after this node entered etcd. Replace the node, which also removes its member."
	if [[ -e $kubernetes/bootstrap-kubelet.conf || -e $kubernetes/kubelet.conf || -e $kubernetes/manifests/kube-apiserver.yaml ]]; then
		kubeadm reset --force --skip-phases remove-etcd-member || return
		cp -a "$state/manifests" "$kubernetes/" || return
	fi
	[[ $role == worker ]] || put_secrets /etc/kubernetes/pki || return
	kubeadm join --config "$state/join.yaml"
}

join_cluster() {
	# kubeadm reset would take the user's own static pods with it.
	mkdir -p "$kubernetes/manifests"
	[[ -e $state/manifests ]] || cp -a "$kubernetes/manifests" "$state/manifests"
	retry 10 join_once || die "Cannot join the cluster at $(setting endpoint). Check that it is up, and knows the join token."
}

join_control_plane() {
	retry 60 cluster_answers || die "No cluster with our CA answers at $(setting endpoint). This node was not chosen to start one."
	if [[ -e $root/var/lib/etcd/member && ! -e $kubernetes/manifests/etcd.yaml ]]; then
		say "setting aside the etcd data that a data disk kept from before the rebuild"
		mv "$root/var/lib/etcd/member" "$(mktemp -d "$state/old-etcd.XXXXXX")"
	fi
	store_configuration
	join_cluster
}

start_control_plane() {
	write_config init.yaml
	put_secrets /etc/kubernetes/pki
	rmdir "$root/var/lib/etcd/lost+found" 2>/dev/null || true # kubeadm wants a data disk empty.
	kubeadm init phase kubeconfig admin --config "$state/init.yaml" --kubeconfig-dir "$state"
	if [[ ! -e $state/member ]]; then
		# Silence at the API address never starts a cluster, but an answer prevents a second one.
		if [[ $cluster_init == true ]] && { is_own_attempt || ! cluster_answers 2>/dev/null; }; then
			initialise
		else
			rm -f "$state/initialising"
			join_control_plane
		fi
		touch "$state/member"
	fi
	[[ -e $state/initialising ]] || retry 10 upgrade_addons || die "Cannot bring kube-proxy and CoreDNS to $version."
	if has schedulable; then
		# MetalLB would not announce from a node with this label.
		retry 10 api label node "$node_name" node.kubernetes.io/exclude-from-external-load-balancers-
	fi
	start_kube_vip admin.conf
	rm "$state/admin.conf"
}

start_node() {
	write_config join.yaml
	if [[ $role == worker ]]; then
		join_cluster
	else
		start_control_plane
	fi
}
