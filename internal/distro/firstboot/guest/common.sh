# shellcheck shell=bash
# What every step uses. Values are read from files and never evaluated.

root=${PVE_K8S_ROOT:-} # Empty in a guest. Tests name a scratch directory.
data=$root/etc/pve-k8s
state=$root/var/lib/pve-k8s
proxy_folder=$root/etc/pve-k8s-proxy # A boothook fills it, if there is a proxy.

say() { printf 'pve-k8s: %s\n' "$*" >&2; }

die() {
	say "$*"
	printf '%s\n' "$*" >"$state/failed"
	exit 1
}

# alert MESSAGE also reaches the journal and the VM's console.
alert() {
	say "$1"
	logger -p user.crit -t pve-k8s "$1" || true
	{ echo "$1" >>"$root/dev/console"; } 2>/dev/null || true
}

setting() { cat "$data/$1"; }
has() { [[ -e $data/$1 ]]; }
installed() { command -v "$1" >/dev/null; }

# shellcheck disable=SC2034,SC2154 # The scripts share their variables.
load_distribution() {
	local script
	role=$(setting role)
	for script in "$here/$(setting distribution)"*.sh; do
		# shellcheck source=/dev/null
		. "$script"
	done
}

# retry ATTEMPTS COMMAND... pauses for longer each time, up to 30 seconds. $most_attempts lowers ATTEMPTS.
# Bash turns errexit off inside COMMAND, so a function given here checks each of its steps.
retry() {
	local attempts=$1 attempt
	shift
	((attempts < ${most_attempts:-attempts})) || attempts=${most_attempts:-$attempts}
	for ((attempt = 1; ; attempt++)); do
		"$@" && return
		((attempt < attempts)) || return 1
		say "attempt $attempt of $attempts failed: $*"
		sleep $((attempt < 15 ? attempt * 2 : 30))
	done
}

# put MODE PATH writes standard input under the root, all or nothing even if the power fails.
put() {
	local target=$root$2
	mkdir -p "${target%/*}"
	# The kubelet ignores names that start with a dot.
	(umask 077 && cat >"${target%/*}/.pve-k8s.new") || return
	chmod "$1" "${target%/*}/.pve-k8s.new" && sync "${target%/*}/.pve-k8s.new" &&
		mv "${target%/*}/.pve-k8s.new" "$target" && sync "${target%/*}"
}

# mark NAME [TEXT] records a step as reached, once all that came before it is on disk.
mark() { sync && printf '%s\n' "${2:-}" | put 600 "${state#"$root"}/$1"; }
unmark() { sync && rm "$state/$1" && sync "$state"; }

# syncing COMMAND... flushes the disks every second, for a program that flushes nothing itself.
syncing() {
	# Nothing is written to the pipe. It closes when the command ends, and read returns over 128 until then.
	{
		"$@" >&2
		exit
	} | while read -r -t 1 || (($? > 128)); do sync; done
}

# recorded COMMAND... also keeps the output, for a failure to quote.
recorded() { "$@" 2>&1 | tee "$state/output"; }
last_output() { awk 'NF { last = $0 } END { print last }' "$state/output"; }

# unit_log UNIT [OPTION...] leaves out systemd's own lines, which say only that the service ended.
unit_log() { journalctl -b -q -n 5000 -o cat "_SYSTEMD_UNIT=$1.service" "${@:2}" 2>/dev/null; }

# unit_error UNIT [OPTION...] is the last that a service said in this boot: a fatal line, or else an error, or else anything.
unit_error() {
	unit_log "$@" |
		awk '/level=fatal|^Error: |Fatal error/ { fatal = $0 } /level=error/ { error = $0 } NF { last = $0 }
			END { $0 = fatal ? fatal : error ? error : last; sub(/^time="[^"]*" /, ""); print }' || true
}

# edit PATH SCRIPT is sed -i for a file that a power cut must not leave empty.
edit() {
	local text
	text=$(sed -E "$2" "$root$1")
	[[ $text == "$(<"$root$1")" ]] || put "$(stat -Lc %a "$root$1")" "$1" <<<"$text"
}

# put_secrets DIRECTORY copies the cluster's keys and certificates there.
put_secrets() {
	local file
	for file in "$data"/pki/*.* "$data"/pki/etcd/*.*; do
		put 600 "$1/${file#"$data"/pki/}" <"$file"
	done
}

# give_environment UNIT FILE. Anyone could read a variable in the unit itself.
give_environment() { printf '[Service]\nEnvironmentFile=-%s\n' "$2" | put 644 "/etc/systemd/system/$1.service.d/pve-k8s-proxy.conf"; }

# fetch URL FILE OPTION... honours our proxy, or else that of /etc/environment, which cloud-init does not pass on.
# Only curl gets it: kubeadm would copy it into the control plane's pods.
fetch() (
	variables=$proxy_folder/env
	[[ -e $variables ]] || variables=$root/etc/environment
	while IFS='=' read -r name value; do
		export "$name=${value//[\"\']/}"
	done < <(grep -siE '^(https?|no)_proxy=' "$variables")
	# Before 7.86, curl knows no networks in no_proxy.
	[[ ! -e $proxy_folder/direct || $("$proxy_folder/direct" "$1") != DIRECT ]] || export no_proxy='*'
	curl --fail --silent --show-error --location --connect-timeout 20 --speed-limit 1000 --speed-time 60 "${@:3}" --output "$2" "$1"
)

# download URL FILE
download() {
	ensure curl:curl
	installed update-ca-trust || ensure update-ca-certificates:ca-certificates # Red Hat's program, and Debian's.
	retry 8 recorded fetch "$1" "$2" ||
		die "Cannot download $1 ($(last_output)). Check the guest's gateway, DNS and proxy, and that this version exists."
}
