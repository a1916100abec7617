# shellcheck shell=bash disable=SC2154 # The scripts share their variables.
# containerd and Kubernetes' own packages.

version=$(setting version) # v1.34.3

version_of() {
	installed "$1" || return 0
	case $1 in
	kubeadm) kubeadm version -o short ;;
	kubelet) kubelet --version ;;
	kubectl) kubectl version --client ;;
	esac | grep -oE 'v[0-9]+\.[0-9]+\.[0-9]+' | sed -n 1p
}

# require_apt WHAT. Red Hat's repositories have no containerd, and Kubernetes' is set up for apt alone.
require_apt() {
	[[ $package_manager == apt ]] ||
		die "The image lacks $1, and only Debian and Ubuntu images get kubeadm's programs installed. Add that to the image, or use k3s."
}

# This also follows a power cut, after which the versions may be right already.
hold_programs() {
	[[ -e $state/to-hold ]] || return 0
	local programs
	read -ra programs <"$state/to-hold"
	retry 8 recorded apt-mark hold "${programs[@]}" || die "Cannot hold ${programs[*]} at $version ($(last_output))."
	unmark to-hold
}

install_programs() {
	local program programs=(kubeadm kubelet) wanted=()
	[[ $role == worker ]] || programs+=(kubectl)
	for program in "${programs[@]}"; do
		[[ $(version_of "$program") == "$version" ]] || wanted+=("$program")
	done
	((${#wanted[@]} > 0)) || return 0
	require_apt "${wanted[*]} $version"
	add_repository
	mark to-hold "${wanted[*]}"
	install_packages "${wanted[@]/%/=${version#v}-*}"
	hash -r
	for program in "${wanted[@]}"; do
		[[ $(version_of "$program") == "$version" ]] ||
			die "$(command -v "$program") is not $version, and hides the package's. Remove it from the image."
	done
}

list_images() {
	kubeadm config images list --kubernetes-version "$version" --image-repository "$(setting image-repository)"
}

# Whether a containerd configuration is the one that its package ships.
is_packaged() {
	local sum
	sum=$(md5sum <"$1")
	[[ $(dpkg-query -W -f '${Conffiles}' containerd containerd.io 2>/dev/null) == *"${sum%% *}"* ]]
}

configure_containerd() {
	local config=$root/etc/containerd/config.toml pause
	if [[ ! -s $config ]] || grep -q '^# Written by pve-k8s' "$config" || is_packaged "$config"; then
		pause=$(list_images | grep '/pause:')
		sed "s|{{pause}}|$pause|" "$here/containerd.toml" | put 644 /etc/containerd/config.toml
	elif grep -qE '^\s*SystemdCgroup\s*=' "$config"; then
		edit /etc/containerd/config.toml 's/^(\s*SystemdCgroup\s*=\s*)false/\1true/'
	else
		die "Your /etc/containerd/config.toml lacks SystemdCgroup = true among runc's options. Add it."
	fi
	configure_registries
	configure_runtime_proxy
	systemctl enable containerd kubelet
	systemctl restart containerd || die "containerd does not start ($(unit_error containerd)). See journalctl -u containerd."
}

install_kubernetes() {
	installed containerd || require_apt containerd
	ensure containerd:containerd iptables:iptables conntrack:conntrack
	install_programs
	hold_programs
	configure_containerd
}

containerd_client() { ctr -n k8s.io "$@"; }
cri() { crictl --runtime-endpoint unix:///run/containerd/containerd.sock "$@"; }

has_image() {
	local present
	present=$(retry 5 containerd_client images list -q) || die "containerd does not answer ($(unit_error containerd)). See journalctl -u containerd."
	# crictl also knows an image by its short name.
	grep -qxF "$1" <<<"$present" || { installed crictl && cri inspecti "$1" &>/dev/null; }
}

# The image may also arrive some other way, as by an import of the user's.
pull_once() { cri inspecti "$1" &>/dev/null || recorded cri pull "$1"; }

# pull IMAGE waits about three minutes for a registry.
pull() {
	retry 14 pull_once "$1" ||
		die "Cannot pull $1 ($(last_output)). Check the guest's network, proxy, registries, image_repository and kube_vip_image."
}

# kubeadm pulls its own images first. It gives the API address only a minute, so kube-vip's must be there too.
fetch_kube_vip() {
	local image
	image=$(setting kube-vip-image)
	! has_image "$image" || return 0
	if installed crictl || { [[ $package_manager == apt ]] && try_install 1 cri-tools; }; then
		pull "$image"
	else
		say "there is no crictl, so the kubelet will pull $image"
	fi
}

fetch_images() {
	local image images
	images=$(list_images && setting kube-vip-image)
	for image in $images; do
		! has_image "$image" || continue
		ensure crictl:cri-tools
		pull "$image"
	done
}
