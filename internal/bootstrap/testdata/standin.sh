#!/bin/bash
# Plays every program that would change the machine or use the network, under its name, and records
# the call. kubeadm and kubectl are the real ones where they only read, write under the root, or
# talk to the test's own API server.
name=${0##*/} root=$PVE_K8S_ROOT
call="$name $*"
echo "$call" >>"$root/calls"

# Each line of "failures" fails the first call that starts with it.
failing=false
while read -r line; do
	if ! $failing && [[ $call == "$line"* ]]; then failing=true; else echo "$line"; fi
done <"$root/failures" >"$root/failures.$$"
if $failing; then mv "$root/failures.$$" "$root/failures"; fi

version() { cat "$root/versions/$name"; }
enter() { mkdir -p "$root/etc/kubernetes/manifests" && touch "$root/etc/kubernetes/$1"; }

case $call in
"kubeadm join"*)
	enter bootstrap-kubelet.conf
	[[ ! -e $root/enters-etcd ]] || enter manifests/etcd.yaml
	;;
"kubeadm init --config"*)
	mkdir -p "$root/var/lib/etcd/member"
	cp "$root/etc/kubernetes/manifests/kube-vip.yaml" "$root/kube-vip-during-init" 2>/dev/null
	;;
esac
! $failing || exit 1

case $call in
"apt-get "*" install "*)
	for package in "$@"; do
		program=${package%%=*}
		case $program in
		qemu-guest-agent) program=qemu-ga ;;
		ca-certificates) program=update-ca-certificates ;;
		cri-tools) program=crictl ;;
		containerd) ln -sf "$STANDIN" "$root/bin/ctr" ;;
		kube*) [[ -e $root/shadowed ]] || echo "v${package#*=}" | tr -d '*-' >"$root/versions/$program" ;;
		iptables | conntrack | curl) ;;
		*) continue ;;
		esac
		ln -sf "$STANDIN" "$root/bin/$program"
	done
	;;
curl*) cp "$root/served/${call##*/}" "${*: -2:1}" ;;
"ip "*) echo "2: eth0    inet 192.0.2.10/32 scope global eth0
2: eth0    inet 192.0.2.77/24 brd 192.0.2.255 scope global dynamic eth0" ;;
"k3s --version") echo "k3s version $(version) (0123abcd)" ;;
"kubeadm version"* | "kubelet --version" | "kubectl version"*) version ;;
"kubeadm config validate"* | "kubeadm config images list"*) exec "$KUBEADM" "$@" ;;
"kubeadm reset"*) rm -rf "$root/etc/kubernetes" && mkdir "$root/etc/kubernetes" ;;
"kubeadm init phase kubeconfig admin"*)
	if [[ ! -e $root/real-api ]]; then
		touch "$8/admin.conf"
		exit
	fi
	sed "s|^kind: ClusterConfiguration|&\ncertificatesDir: $root/etc/kubernetes/pki|" "$6" >"$root/rooted.yaml"
	exec "$KUBEADM" init phase kubeconfig admin --config "$root/rooted.yaml" "$7" "$8"
	;;
"kubeadm init phase "*" --kubeconfig "*) [[ ! -e $root/real-api ]] || exec "$KUBEADM" "$@" ;;
kubectl*)
	[[ ! -e $root/real-api ]] || exec "$KUBECTL" "$@"
	[[ -e $root/stored || -e $root/var/lib/etcd/member && -e $root/var/lib/pve-k8s/initialising ]] || exit 1
	[[ $call != *"get configmap"* ]] || cat "$root/stored"
	;;
esac
exit 0
