# shellcheck shell=bash disable=SC2154 # The scripts share their variables.
# Running `kubeadm init` or `kubeadm join` so that it can be run again. Nothing here calls
# `kubeadm reset`, or touches etcd's data. VERB is init or join.

kubernetes=$root/etc/kubernetes

# kubeadm_error is the gist of what the last recorded kubeadm command said, on one line.
kubeadm_error() {
	awk '/\[ERROR / && !check { check = $0 } /^error[: ]/ { error = $0 } NF && !/stack trace/ { last = $0 }
		END { $0 = check ? check : error ? error : last; $1 = $1; print }' "$state/output"
}

# preflight VERB also pulls a control plane's images, for which it waits about three minutes.
# It passes only before the first attempt, whose files and open ports it would object to.
preflight() {
	local command=(recorded kubeadm "$1" phase preflight --config "$state/$1.yaml")
	retry 5 "${command[@]}" && return
	[[ $(kubeadm_error) == *ImagePull* ]] && retry 13 "${command[@]}" && return
	die "The checks before kubeadm $1 failed: $(kubeadm_error)"
}

# run_kubeadm VERB SKIPPED-PHASES ARGUMENT...
run_kubeadm() {
	local verb=$1 skipped=$2 phase
	shift 2
	# The flag replaces the configuration's list.
	while read -r phase; do
		skipped+=,$phase
	done < <(sed -n '/^skipPhases:/,/^[^-]/s/^- //p' "$state/$verb.yaml")
	syncing recorded kubeadm "$verb" --config "$state/$verb.yaml" --skip-phases "$skipped" "$@"
}

# clear_attempt removes what kubeadm derives from the CAs and its configuration, since it would
# reuse a file that a power cut left empty. Containers keep running, and the user's files stay.
clear_attempt() {
	systemctl stop kubelet || return
	rm -f "$kubernetes"/{admin,super-admin,kubelet,bootstrap-kubelet,controller-manager,scheduler}.conf \
		"$kubernetes"/manifests/{etcd,kube-apiserver,kube-controller-manager,kube-scheduler}.yaml \
		"$kubernetes"/pki/{apiserver,apiserver-etcd-client,apiserver-kubelet-client,front-proxy-client}.{crt,key} \
		"$kubernetes"/pki/etcd/{server,peer,healthcheck-client}.{crt,key} \
		"$root"/var/lib/kubelet/pki/kubelet{-client-*.pem,.crt,.key} || return
	[[ $role != worker ]] || rm -f "$kubernetes/pki/ca.crt"
}

# attempt VERB SKIPPED-PHASES ARGUMENT... starts from clean files if an earlier attempt wrote any.
attempt() {
	[[ ! -e $state/attempted ]] || clear_attempt || return
	mark attempted && run_kubeadm "$@"
}
