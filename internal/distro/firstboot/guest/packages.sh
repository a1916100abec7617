# shellcheck shell=bash disable=SC2154 # common.sh sets root and state.
# Installing packages with apt or dnf, also after a power cut in the middle. Names are Debian's.

apt_get() { DEBIAN_FRONTEND=noninteractive LC_ALL=C apt-get -q -y -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold "$@"; }
apt_change() { apt_get --no-install-recommends --allow-downgrades --allow-change-held-packages "$@"; }

apt_install() {
	apt_get update || say "apt-get update failed; using the lists at hand"
	# apt refuses to work after an interrupted dpkg, whoever started it.
	DEBIAN_FRONTEND=noninteractive dpkg --force-confold --configure -a || say "dpkg left packages unconfigured"
	[[ -z $(dpkg --audit) ]] || apt_change --fix-broken install || return
	apt_change install "$@"
}

apt_list() { dpkg-query -W -f '${db:Status-Want} ${binary:Package}=${Version}\n' | awk '$1 ~ /^(install|hold)$/ && $2 !~ /=$/ { print $2 }'; }
apt_reinstall() { apt_change --reinstall install "$@"; }
apt_forget() { apt_get clean && rm -f "$root"/var/lib/apt/lists/*_*; }

# dnf's configuration has no list of exceptions from its proxy.
dnf_get() { no_proxy=$(cat "$proxy_folder/no_proxy" 2>/dev/null || echo "${no_proxy:-}") dnf -y "$@"; }

dnf_install() {
	local package names=()
	for package; do
		case $package in
		conntrack) package=conntrack-tools ;;
		iproute2) package=iproute ;;
		iptables) package=iptables-nft ;;
		procps) package=procps-ng ;;
		esac
		names+=("$package")
	done
	dnf_get install "${names[@]}"
}

dnf_list() { rpm -qa | sed '/^gpg-pubkey-/d'; }
dnf_reinstall() { dnf_get reinstall "$@"; }
dnf_forget() { dnf clean all; }

package_manager=
if installed apt-get; then package_manager=apt; elif installed dnf; then package_manager=dnf; fi

# try_install ATTEMPTS PACKAGE... leaves a marker for as long as a power cut could damage something.
try_install() {
	local attempts=$1 status=0
	shift
	"${package_manager}_list" | put 600 "${state#"$root"}/packages-before" && mark installing "$*" || return
	retry "$attempts" recorded "${package_manager}_install" "$@" || status=$?
	unmark installing
	return "$status"
}

# When apt cannot fetch a list, its last line says only that there is no such package.
package_error() {
	awk '/Failed to fetch|No space left/ && !cause { cause = $0 } NF { last = $0 }
		END { print (cause && cause != last ? cause "; " : "") last }' "$state/output"
}

install_packages() {
	[[ -n $package_manager ]] || die "The image lacks $*, and has neither apt nor dnf to install with. Add that to the image."
	try_install 8 "$@" || die "Cannot install $* ($(package_error)). Check the guest's gateway, DNS and proxy, and that this version exists."
}

reinstall_changed() {
	local wanted changed
	read -ra wanted <"$state/installing"
	"${package_manager}_forget" && "${package_manager}_install" "${wanted[@]}" || return
	mapfile -t changed < <("${package_manager}_list" | grep -vxFf "$state/packages-before")
	((${#changed[@]} == 0)) || "${package_manager}_reinstall" "${changed[@]}"
}

# After a power cut a package can count as installed while its files, or what its scripts wrote, are empty.
repair_packages() {
	[[ -e $state/installing ]] || return 0
	say "an installation was interrupted, and is repeated"
	retry 8 recorded reinstall_changed || die "Cannot repeat the interrupted installation of $(<"$state/installing") ($(package_error))."
	unmark installing
}

# ensure PROGRAM:PACKAGE... installs the packages whose program is missing.
ensure() {
	local pair missing=()
	for pair; do
		installed "${pair%:*}" || missing+=("${pair#*:}")
	done
	((${#missing[@]} == 0)) || install_packages "${missing[@]}"
}
