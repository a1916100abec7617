# shellcheck shell=bash disable=SC2154 # The scripts share their variables.
# A control plane's part of an upgrade in place.
#
# etcd goes last and without `kubeadm upgrade`, which after a failure puts back a copy of one member's data.
# Until then etcd is as it was, so all else can be undone.

components=(etcd kube-apiserver kube-controller-manager kube-scheduler)

api() { kubectl --kubeconfig "$kubernetes/admin.conf" --cache-dir "$state/cache" --request-timeout 10s --namespace kube-system "$@"; }
cluster_configuration() { retry 10 api get configmap kubeadm-config --output 'jsonpath={.data.ClusterConfiguration}'; }
image_in() { sed -n 's/^ *image: *//p' "$1" | sed -n 1p; }

# Each static pod is ready with the image of its manifest.
serves() {
	local pods component
	[[ $role != worker ]] || return 0
	pods=$(api get pods --selector tier=control-plane --field-selector "spec.nodeName=$node_name" \
		--output 'jsonpath={range .items[*]}{.spec.containers[0].image} {.status.containerStatuses[0].ready}{"\n"}{end}') || return
	for component in "${components[@]}"; do
		grep -qxF "$(image_in "$kubernetes/manifests/$component.yaml") true" <<<"$pods" || { echo "$component is not ready" >&2 && return 1; }
	done
}

# etcd streams its snapshot as JSON, and ends it with its SHA-256.
save_etcd() {
	local pki=$kubernetes/pki/etcd
	curl --fail --silent --show-error --cacert "$pki/ca.crt" --cert "$pki/healthcheck-client.crt" --key "$pki/healthcheck-client.key" \
		--data '{}' https://127.0.0.1:2379/v3/maintenance/snapshot | python3 -c '
import base64, hashlib, json, sys
seen, last = hashlib.sha256(), b""
with open(sys.argv[1], "wb") as out:
    for line in sys.stdin:
        seen.update(last)
        last = base64.b64decode(json.loads(line)["result"]["blob"])
        out.write(last)
sys.exit(None if last == seen.digest() else "the snapshot does not match its checksum")' "$state/etcd.db"
}

check_control_plane() {
	local name dns
	# kubeadm's checks of CoreDNS fail in a cluster that does without it.
	dns=$(retry 5 api get deployments --selector k8s-app=kube-dns --output name) || die "Cannot list the Deployments of kube-system."
	[[ -n $dns ]] || touch "$state/old/no-coredns"
	retry 3 recorded new_kubeadm upgrade plan "$version" "$(ignored_checks)" || die "kubeadm refuses the upgrade: $(kubeadm_error)"
	for name in kubeadm-config kubelet-config; do
		retry 5 api get configmap "$name" --output 'jsonpath={.data}' >"$state/old/$name.json" || die "Cannot read the ConfigMap $name."
	done
	# kubeadm writes the API server's flags from the cluster's configuration, which a newer control plane may have stored.
	[[ -e $kubernetes/pki/oidc-ca.crt ]] || ! grep -qF /etc/kubernetes/pki/oidc-ca.crt "$state/old/kubeadm-config.json" ||
		die "The cluster uses oidc.ca_certificate, which this control plane was built without. Rebuild it, with rollout.rebuild."
	for name in "${components[@]}"; do keep "/etc/kubernetes/manifests/$name.yaml"; done
	step "saving etcd"
	recorded save_etcd || die "Cannot save etcd ($(last_output))."
	mark snapshot "${state#"$root"}/etcd.db"
}

# The first control plane stores the new version in the cluster, and the others read it there.
is_first() { ! grep -qF "kubernetesVersion: $version\\n" "$state/old/kubeadm-config.json"; }

# Before 1.32 kubeadm has no phase for the add-ons, and upgrades them with the last control plane.
has_addon_phase() { (($(minor_of "$version") >= 32)); }

upgrade_control_plane() {
	local command=(node)
	! is_first || command=(apply "$version" --yes)
	! has_addon_phase || command+=(--skip-phases addon)
	step "upgrading the API server, the controller manager and the scheduler"
	run_upgrade "${command[@]}" --etcd-upgrade=false
}

touched_etcd() { ! cmp -s "$kubernetes/manifests/etcd.yaml" "$state/kept/etc/kubernetes/manifests/etcd.yaml"; }

upgrade_etcd() {
	local had wanted others
	{ cluster_configuration && echo --- && awk -v RS='---\n' '/(^|\n)kind: InitConfiguration/' "$first_boot/init.yaml"; } >"$state/etcd-config.yaml"
	had=$(image_in "$kubernetes/manifests/etcd.yaml")
	wanted=$(new_kubeadm config images list --config "$state/etcd-config.yaml" | grep '/etcd:')
	# A late patch release can name a newer etcd than the next minor version's first.
	[[ $had != "$wanted" && $(printf '%s\n' "${had##*:}" "${wanted##*:}" | sort -V | tail -n 1) == "${wanted##*:}" ]] || return 0
	# The last member to get a newer minor version raises the cluster's as it starts, perhaps unseen.
	had=${had##*:} wanted=${wanted##*:}
	others=$(retry 10 api get pods --selector component=etcd --field-selector "spec.nodeName!=$node_name" --output 'jsonpath={.items[*].spec.containers[0].image}')
	[[ ${had%.*} == "${wanted%.*}" || $others == *":${had%.*}."* ]] || mark no-way-back "etcd may have moved on to its newer version"
	step "upgrading etcd to $wanted"
	syncing recorded new_kubeadm init phase etcd local --config "$state/etcd-config.yaml" || die "Cannot write etcd's manifest: $(kubeadm_error)"
	await_node "$version"
}

# kubeadm leaves them alone until every control plane has the version, and brings back none that the cluster does without.
upgrade_addons() {
	has_addon_phase || return 0
	mark no-way-back "kube-proxy or CoreDNS may be newer already"
	retry 5 recorded new_kubeadm upgrade node phase addon all ${patches:+--patches "$patches"} || die "Cannot upgrade kube-proxy and CoreDNS: $(kubeadm_error)"
}

restore_cluster_configuration() {
	local name
	is_first || return 0
	for name in kubeadm-config kubelet-config; do
		printf '{"data":%s}' "$(<"$state/old/$name.json")" >"$state/patch.json"
		retry 10 recorded api patch configmap "$name" --type merge --patch-file "$state/patch.json" || die "Cannot put the ConfigMap $name back ($(last_output))."
	done
}
