#!/bin/bash
# Plays every program that would change the machine or use the network, under its name, and records
# the call. kubeadm and kubectl are the real ones where they only read, write under the root, or
# talk to the test's own API server.
name=${0##*/} root=$PVE_K8S_ROOT
call="$name $*"
echo "$call" >>"$root/calls"
[[ -z ${http_proxy:-}${https_proxy:-}${no_proxy:-} ]] || echo "$name ${https_proxy:-} ${no_proxy:-}" >>"$root/proxied"

# Each line of "power-cut" waits in turn for a call that starts with it, and the power fails at the end of the last.
# The script has a process group of its own.
if [[ -e $root/power-cut ]] && mapfile -t cuts <"$root/power-cut" && ((${#cuts[@]} > 0)) && [[ $call == "${cuts[0]}"* ]]; then
	if ((${#cuts[@]} > 1)); then printf '%s\n' "${cuts[@]:1}" >"$root/power-cut"; else trap 'kill -KILL 0' EXIT; fi
fi

# Each line of "failures" fails the first call that starts with it. What follows a | is printed.
failing=false left=
while IFS='|' read -r start message; do
	if ! $failing && [[ $call == "$start"* ]]; then
		failing=true
		[[ -z $message ]] || printf '%b\n' "$message" >&2
	else
		left+="$start|$message"$'\n'
	fi
done <"$root/failures"
if $failing; then printf %s "$left" >"$root/failures"; fi

version() { cat "$root/versions/$name" 2>/dev/null; }

# derive FILE... writes under /etc/kubernetes as kubeadm does: it keeps a file that is there, and fails on an empty one.
derive() {
	mkdir -p "$root"/etc/kubernetes/{manifests,pki}
	for file; do
		[[ -e $root/etc/kubernetes/$file ]] || echo derived >"$root/etc/kubernetes/$file"
		[[ -s $root/etc/kubernetes/$file ]] || { echo "error: cannot load $file" && exit 1; }
	done
}

case $call in
"kubeadm "*" phase preflight"*)
	[[ ! -e $root/etc/kubernetes/kubelet.conf ]] || { echo "	[ERROR FileAvailable]: kubelet.conf already exists" && exit 1; }
	;;
"kubeadm join --config"*)
	derive kubelet.conf pki/ca.crt
	if [[ -e $root/enters-etcd ]]; then
		derive manifests/etcd.yaml
		mkdir -p "$root/var/lib/etcd/member" "$root/var/lib/kubelet/pki"
		echo issued >"$root/var/lib/kubelet/pki/kubelet-client-current.pem"
	fi
	;;
"kubeadm init --config"*)
	derive pki/apiserver.crt kubelet.conf manifests/etcd.yaml
	mkdir -p "$root/var/lib/etcd/member"
	cp "$root/etc/kubernetes/manifests/kube-vip.yaml" "$root/kube-vip-during-init" 2>/dev/null
	;;
esac
! $failing || exit 1

[[ ! -d $root/k3s ]] || . "${STANDIN%/*}/k3s-node.sh"

case $call in
"apt-get "*" install "* | "dnf -y install "*)
	for package in "$@"; do
		program=${package%%=*}
		case $program in
		qemu-guest-agent) program=qemu-ga ;;
		chrony) program=chronyd && echo "pool pool.example.com" >"$root/etc/chrony.conf" ;;
		ca-certificates) program=update-ca-certificates ;;
		cri-tools) program=crictl ;;
		containerd) ln -sf "$STANDIN" "$root/bin/ctr" ;;
		kube*) [[ -e $root/shadowed ]] || echo "v${package#*=}" | tr -d '*-' >"$root/versions/$program" ;;
		iptables | conntrack | curl) ;;
		*) continue ;;
		esac
		ln -sf "$STANDIN" "$root/bin/$program"
		echo "$package" >>"$root/packages"
	done
	;;
# What is on disk is older than "synced", or has a second link in "flushed".
sync\ ) : >"$root/synced" ;;
"sync "*) [[ ! -d $root/flushed || -d $1 ]] || ln "$1" "$root/flushed/$$" ;;
"systemctl enable --no-reload "*)
	mkdir -p "$root/etc/systemd/system/cloud-init.target.wants"
	ln -sf "../$3" "$root/etc/systemd/system/cloud-init.target.wants/$3"
	;;
"systemctl is-active --quiet "*) [[ ! -e $root/active ]] || grep -qxF "$3" "$root/active" || exit 3 ;;
"rpm -qa") cat "$root/packages" ;;
curl*)
	file=$root/served/${call##*/}
	[[ $call != */releases/download/* || -e $file ]] || file=$root/served/${call##*/releases/download/}
	[[ ${*: -1} != file:* ]] || file=${call##* file:}
	[[ -e $file ]] || { echo "curl: (22) The requested URL returned error: 404" >&2 && exit 22; }
	cp "$file" "${*: -2:1}"
	;;
"ip link set dev "*" name "*) mv "$root/sys/class/net/$4" "$root/sys/class/net/$6" ;;
"ip -4 -o route "* | "ip -6 -o route "*) [[ ! -e $root/routes$1 ]] || cat "$root/routes$1" ;;
"ip -6 "*) [[ ! -e $root/addresses-6 ]] || cat "$root/addresses-6" ;;
"ip -4 "*) cat "$root/addresses" ;;
*"ctr -n k8s.io tasks list") cat "$root/tasks" ;;
journalctl*) cat "$root/journal" ;;
"k3s --version") echo "k3s version $(version) (0123abcd)" ;;
"kubeadm version"* | "kubelet --version" | "kubectl version"*) version ;;
"kubeadm config validate"* | "kubeadm config images list"*) exec "$KUBEADM" "$@" ;;
"crictl "*" inspecti "*) exit 1 ;;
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
