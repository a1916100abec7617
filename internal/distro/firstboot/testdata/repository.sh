#!/bin/bash
# repository.sh ROOT gives a scratch root the real apt and dpkg, confined to it, and a signed
# repository. Its packages hold only the version that the stand-in of their name reports.
set -euo pipefail
root=$1
repository=$root/served/core:/stable:/v1.34/deb
mkdir -p "$repository" "$root"/{etc/apt/{apt.conf.d,preferences.d,sources.list.d},var/{lib/{dpkg/{updates,info},apt/lists/partial},cache/apt/archives/partial,log/apt}}
touch "$root/var/lib/dpkg/status"

for name in kubeadm kubelet; do
	rm "$root/versions/$name"
	tree=$root/build/$name
	mkdir -p -m 755 "$tree/DEBIAN" "$tree/versions"
	echo v1.34.3 >"$tree/versions/$name"
	printf 'Package: %s\nVersion: 1.34.3-1.1\nArchitecture: all\nMaintainer: nobody\nDescription: none\n' "$name" >"$tree/DEBIAN/control"
	for script in preinst postinst; do
		# dpkg's process group is the bootstrap's.
		printf '#!/bin/sh\n! rm %q 2>/dev/null || kill -KILL 0\n' "$root/cut-in-$name-$script" >"$tree/DEBIAN/$script"
		chmod 755 "$tree/DEBIAN/$script"
	done
	dpkg-deb --root-owner-group -Znone --build "$tree" "$repository"
done

# The key of 2020 lasted a year, and was then extended. A short path leaves room for the agent's socket.
GNUPGHOME=$(mktemp -d)
export GNUPGHOME
trap 'gpgconf --kill gpg-agent; rm -rf "$GNUPGHOME"' EXIT
cd "$repository"
apt-ftparchive packages . >Packages
release=$(apt-ftparchive release .)
gpg --batch --passphrase '' --faked-system-time 20200101T000000 --quick-generate-key test ed25519 sign 1y
gpg --armor --export >"$root/expired.key"
fingerprint=$(gpg --with-colons --list-keys | awk -F : '$1 == "fpr" { print $10 }')
gpg --batch --faked-system-time 20200601T000000 --quick-set-expire "$fingerprint" never
gpg --armor --export | tee Release.key >"$root/extended.key"
gpg --batch --clearsign --output InRelease <<<"$release"

# tool NAME SCRIPT replaces a stand-in.
tool() {
	rm -f "$root/bin/$1"
	printf '#!/bin/bash\nPATH=%q\n%s\n' "$PATH:/usr/sbin:/sbin" "$2" >"$root/bin/$1"
	chmod 755 "$root/bin/$1"
}
tool dpkg "exec dpkg --root='$root' --log='$root/var/log/dpkg.log' --force-not-root --force-script-chrootless \"\$@\""
tool dpkg-query "exec dpkg-query --admindir='$root/var/lib/dpkg' \"\$@\""
tool apt-mark 'exec apt-mark "$@"'
# apt does not look for signed-by's file under its root.
tool apt-get "sed -i 's|signed-by=/etc|signed-by=$root/etc|' '$root'/etc/apt/sources.list.d/*.list; exec apt-get \"\$@\""
cat >"$root/apt.conf" <<END
Dir "$root/";
Dir::State::status "$root/var/lib/dpkg/status";
Dir::Bin::dpkg "$root/bin/dpkg";
Dpkg::Use-Pty "false";
APT::Sandbox::User "$(id -un)";
END
