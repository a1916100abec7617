# shellcheck shell=bash disable=SC2154 # The scripts share their variables.
# k3s: one program from its release, with its own containerd.

version=$(setting version) # v1.34.3+k3s1
k3s_data=/var/lib/rancher/k3s
kube_vip_manifest=$k3s_data/server/manifests/kube-vip.yaml
unit=k3s command=server
[[ $role != worker ]] || unit=k3s-agent command=agent

containerd_client() { k3s ctr -n k8s.io "$@"; }

k3s_version() { ! installed k3s || k3s --version | awk 'NR == 1 { print $3 }'; }

# fetch_release NAME leaves a file of the release in the state directory, checked against its sum.
fetch_release() {
	local release
	release=$(setting package-repository)
	download "${release}sha256sum-amd64.txt" "$state/sums"
	download "$release$1" "$state/$1"
	(cd "$state" && awk -v name="$1" '$2 == name' sums | sha256sum --check --quiet) ||
		die "$release$1 does not match its checksum."
}

install_kubernetes() {
	[[ $(k3s_version) != "$version" ]] || return 0
	fetch_release k3s
	put 755 /usr/local/bin/k3s <"$state/k3s"
	rm "$state/k3s"
	hash -r
	[[ $(k3s_version) == "$version" ]] || die "$(command -v k3s) is not $version. Remove it from the image."
}

fetch_images() {
	local archive=k3s-airgap-images-amd64.tar.zst target=$root$k3s_data/agent/images/k3s-$version.tar.zst
	[[ ! -e $target ]] || return 0
	fetch_release "$archive"
	put 644 "${target#"$root"}" <"$state/$archive"
	rm "$state/$archive"
}

# configure DATA-FILE NAME. Drop-ins leave config.yaml to the user.
configure() { fill "$1" | put 600 "/etc/rancher/k3s/config.yaml.d/$2"; }

configure_node() {
	configure node.yaml 50-pve-k8s-node.yaml
	! has own.yaml || configure own.yaml 52-pve-k8s-own.yaml
	! has oidc.yaml || configure oidc.yaml 53-pve-k8s-oidc.yaml
}

configure_registries() {
	local file=/etc/rancher/k3s/registries.yaml
	has registries.yaml || return 0
	[[ ! -s $root$file ]] || cmp -s "$data/registries.yaml" "$root$file" ||
		die "The image or user_data brings its own $file. Move those settings to registries, or remove registries."
	put 600 "$file" <"$data/registries.yaml"
}

# An image gets none, since its container images come as a download.
forget_registries() { true; }

# k3s hands the variables that start with CONTAINERD_ to containerd alone, and so reaches the cluster directly.
configure_runtime_proxy() {
	[[ -e $proxy_folder/env ]] || return 0
	{
		sed -E 's/^[a-z_]+/CONTAINERD_\U&/' "$proxy_folder/env"
		! has server.env || setting server.env
	} | put 600 /etc/rancher/k3s/proxy.env
	give_environment "$unit" /etc/rancher/k3s/proxy.env
}

# The seed stops saying cluster-init once the Node is there, which can be before the bootstrap ends.
starts_cluster() { [[ $role != worker ]] && [[ $cluster_init == true || -e $state/initialising && -e $root$k3s_data/server/db ]]; }

choose_init_or_join() {
	if ! starts_cluster; then
		configure join.yaml 51-pve-k8s-cluster.yaml # A joining server gets the CAs from the cluster.
		return
	fi
	if [[ ! -e $state/initialising ]]; then
		[[ ! -e $root$k3s_data/server/db ]] || die "$k3s_data/server/db holds a cluster's data, so no new cluster is started here."
		put_secrets "$k3s_data/server/tls"
		mark initialising
	fi
	configure init.yaml 51-pve-k8s-cluster.yaml
}

# An agent reports to systemd only once the CCM has initialised its Node, and the
# CCM may be installed much later. By then the agent has joined.
has_started() {
	systemctl is-active --quiet "$unit" ||
		[[ $role == worker && $(journalctl -b -u "$unit" -n 200 -o cat) == *"waiting for removal of node.cloudprovider.kubernetes.io/uninitialized"* ]]
}

# keeps_dying TIME is true when k3s has since died six times over the same thing, unless that is a peer that may yet come.
keeps_dying() {
	unit_log "$unit" --since "@$1" | sed -n 's/.*level=fatal//p' |
		grep -viE 'connect|deadline|time.?out|timed out|EOF|unavailable|not ready|no route|lookup|etcd|learner' |
		awk '++seen[$0] == 6 { found = 1 } END { exit !found }'
}

# has_settled TIME is true once k3s has started, or has since that time given a reason that no restart will cure.
has_settled() {
	! has_started || return 0
	local error
	error=$(unit_error "$unit" --since "@$1")
	[[ -z $error ]] || say "$unit says: $error"
	[[ ${error,,} =~ critical\ configuration\ value\ mismatch|flag\ provided\ but\ not\ defined|unknown\ flag|failed\ to\ find\ memory\ cgroup ]] || keeps_dying "$1"
}

# The cluster ties the node's name to the first password that it sees. k3s would not flush the file.
write_node_password() {
	[[ -s $root/etc/rancher/node/password ]] || tr -d - </proc/sys/kernel/random/uuid | put 600 /etc/rancher/node/password
}

# k3s unpacks its programs and writes its keys once, and trusts what a power cut leaves of them.
clear_interrupted_start() {
	systemctl stop "$unit"
	rm -rf "$root$k3s_data/data"
	local file
	for file in "$root$k3s_data"/{agent/*.{crt,key,kubeconfig},server/{token,cred/*,tls/*.*,tls/*/*.*}}; do
		[[ -s $file ]] || rm -f "$file"
	done
}

start_node() {
	local program began
	[[ ! -e $state/attempted ]] || has_started || clear_interrupted_start
	write_node_password
	configure_node
	configure_registries
	configure_runtime_proxy
	! has labels.yaml || configure labels.yaml 50-pve-k8s-labels.yaml
	choose_init_or_join
	! has kube-vip.yaml || fill kube-vip.yaml | put 600 "$kube_vip_manifest"
	program=$(command -v k3s)
	[[ $role == worker ]] || installed kubectl || ln -s "$program" "$root/usr/local/bin/kubectl"
	sed "s|{{command}}|$program $command|" "$here/k3s.service" | put 644 "/etc/systemd/system/$unit.service"
	systemctl daemon-reload
	mark attempted
	systemctl enable "$unit"
	printf -v began '%(%s)T' -1
	systemctl start --no-block "$unit"
	# systemd goes on restarting it, also after this gives up.
	{ syncing retry 60 has_settled "$began" && has_started; } ||
		die "$unit did not become ready ($(unit_error "$unit" --since "@$began")). See journalctl -u $unit."
	# k3s would set these again at each start, also after they were taken off the Node.
	rm -f "$root/etc/rancher/k3s/config.yaml.d/50-pve-k8s-labels.yaml"
	sync
}

reconfigure_node() { configure_node; }
