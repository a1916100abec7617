# shellcheck shell=bash disable=SC2154 # The scripts share their variables.
# How containerd reaches registries: the proxy, and the mirrors, CAs and logins of `registries`.

containerd_config=/etc/containerd/config.toml
logins_mark='# The logins of registries, which pve-k8s writes from here to the end.'

# image_plugin has the registries' settings. containerd 2 also reads version 2 of the configuration.
image_plugin() {
	if grep -qE '^\s*version\s*=\s*[3-9]' "$root$containerd_config"; then echo io.containerd.cri.v1.images; else echo io.containerd.grpc.v1.cri; fi
}

# read_hosts_folder makes a configuration of the user's read certs.d. By default those of containerd 1 do not.
read_hosts_folder() {
	local table setting='  config_path = "/etc/containerd/certs.d"' path
	table="^\\s*\\[plugins\\.[\"']$(image_plugin)[\"']\\.registry"
	path=$(sed -nE "/$table\\]/,/^\\s*\\[/ s/^\\s*config_path\\s*=\\s*[\"']([^\"']*).*/\\1/p" "$root$containerd_config")
	[[ :$path: != *:/etc/containerd/certs.d:* ]] || return 0
	if [[ -n $path ]] || grep -qE "$table\\.(mirrors\\.|configs\\..*\\.tls\\])" "$root$containerd_config"; then
		die "Your $containerd_config sets up registries in another way than /etc/containerd/certs.d. Move those settings to registries, or remove registries."
	elif grep -qE "$table\\]" "$root$containerd_config"; then
		edit "$containerd_config" "/$table\\]/,/^\\s*\\[/ { /^\\s*config_path\\s*=/d; }; /$table\\]/ a\\$setting"
	else
		edit "$containerd_config" "\$ a\\[plugins.\"$(image_plugin)\".registry]\\n$setting"
	fi
}

remove_logins() { edit "$containerd_config" "/^$logins_mark\$/,\$d"; }

configure_registries() {
	local file
	has certs.d || return 0
	for file in "$data"/certs.d/*/*; do
		put 644 "/etc/containerd/${file#"$data"/}" <"$file"
	done
	remove_logins
	read_hosts_folder
	has registry-logins.toml || return 0
	{ cat "$root$containerd_config" && printf '\n%s\n' "$logins_mark" && sed "/^\\[/ s/{{plugin}}/$(image_plugin)/" "$data/registry-logins.toml"; } |
		put 600 "$containerd_config"
}

forget_registries() {
	local file
	has certs.d || return 0
	for file in "$data"/certs.d/*/*; do
		file=$root/etc/containerd/${file#"$data"/}
		rm -f "$file"
		rmdir "${file%/*}" 2>/dev/null || true # Even an empty folder would hide _default.
	done
	remove_logins
	rm -rf "$data/certs.d" "$data/registry-logins.toml"
}

# kubeadm never gets the proxy, which it would copy into kube-proxy and the control plane's pods.
configure_runtime_proxy() {
	[[ -e $proxy_folder/env ]] || return 0
	give_environment containerd "${proxy_folder#"$root"}/env"
	systemctl daemon-reload
}
