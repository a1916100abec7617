#!/bin/sh
# Sets up the HTTP proxy. It stays out of /etc/environment, which everyone can read, and from which
# it would reach programs that must talk to the cluster directly.
set -eu
root=${PVE_K8S_ROOT:-} # Empty in a guest. Tests name a scratch directory.
folder=$root/etc/pve-k8s-proxy
http='{{http}}'
https='{{https}}'
direct='{{no-proxy}}'

mode=644
case $http$https in *@*) mode=600 ;; esac

# put MODE PATH
put() {
	(umask 077 && cat >"$2.new")
	chmod "$1" "$2.new"
	mv "$2.new" "$2"
}

own_networks() {
	{ ip -4 -o route show && ip -6 -o route show; } | awk '$1 ~ /^[0-9a-f.:]+\/[1-9][0-9]*$/ && !/ via / && !seen[$1]++ { printf ",%s", $1 }'
}

[ "$direct" = '*' ] || direct=$direct$(own_networks)
mkdir -p "$folder"
chmod 755 "$folder"
put 600 "$folder/env" <<END
http_proxy=$http
https_proxy=$https
no_proxy=$direct
END
put 644 "$folder/no_proxy" <<END
$direct
END
put 755 "$folder/direct" <<'END'
{{direct.py}}
END

put 700 "$folder/remove" <<'END'
#!/bin/sh
set -eu
root=${PVE_K8S_ROOT:-}
if [ -e "$root/etc/pve-k8s-proxy/dnf.conf" ]; then mv "$root/etc/pve-k8s-proxy/dnf.conf" "$root/etc/dnf/dnf.conf"; fi
rm -rf "$root/etc/apt/apt.conf.d/99pve-k8s-proxy" "$root/etc/pve-k8s-proxy"
END

# apt has no list of exceptions that takes domains and networks, but asks a program about each URL.
if [ -d "$root/etc/apt/apt.conf.d" ]; then
	put "$mode" "$root/etc/apt/apt.conf.d/99pve-k8s-proxy" <<END
Acquire::http::Proxy "${http:-DIRECT}";
Acquire::https::Proxy "${https:-DIRECT}";
Acquire::http::Proxy-Auto-Detect "$folder/direct";
Acquire::https::Proxy-Auto-Detect "$folder/direct";
END
fi

# dnf has one proxy for both schemes.
if [ -e "$root/etc/dnf/dnf.conf" ]; then
	[ -e "$folder/dnf.conf" ] || cp -p "$root/etc/dnf/dnf.conf" "$folder/dnf.conf"
	{
		cat <<END
[main]
proxy=${https:-$http}
END
		sed -E '/^\[main\]/d; /^proxy(_username|_password)? *=/d' "$folder/dnf.conf"
	} | put "$mode" "$root/etc/dnf/dnf.conf"
fi
sync
