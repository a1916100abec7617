# shellcheck shell=bash disable=SC2154 # build.sh sets here and the versions.
# What the guests download at their first boot. The makers' own servers are out of their reach.

# package NAME VERSION DEPENDS DIRECTORY FILE… wraps programs in a package with the makers' name for it.
package() {
  local name=$1 tree=mirror/tree
  mkdir -p $tree/DEBIAN "$tree/$4"
  [[ ! -d $here/packages/$name ]] || cp -r "$here/packages/$name/." $tree
  printf 'Package: %s\nVersion: %s-1.1\nArchitecture: amd64\nDepends: %s\nMaintainer: e2e\nDescription: %s\n' "$name" "$2" "$3" "$name" >$tree/DEBIAN/control
  install -t "$tree/$4" "${@:5}"
  dpkg-deb -Znone --build $tree mirror/kubernetes >/dev/null
  rm -r $tree
}

sign_repository() (
  cd "$1" || exit
  apt-ftparchive packages . >Packages
  apt-ftparchive release . | gpg --batch --quiet --clearsign >../InRelease
  mv ../InRelease .
  gpg --armor --export >Release.key
)

build_mirror() (
  mkdir -p mirror/debian mirror/kubernetes
  # These names hold nothing that a URL would have to escape.
  for file in debian/packages/*.deb; do cp "$file" "mirror/debian/$(basename "${file//[%+~]/}")"; done
  dpkg-deb --extract debian/packages/containernetworking-plugins_*.deb mirror/plugins
  package kubernetes-cni 1.1.1 libc6 opt/cni/bin mirror/plugins/usr/lib/cni/{bridge,host-local,loopback,portmap}
  rm -r mirror/plugins
  package cri-tools "$crictl" libc6 usr/bin crictl/crictl
  package kubelet "$kubernetes" 'iptables, kubernetes-cni, mount, util-linux' usr/bin kubernetes/bin/kubelet
  package kubeadm "$kubernetes" cri-tools usr/bin kubernetes/bin/kubeadm
  package kubectl "$kubernetes" libc6 usr/bin kubernetes/bin/kubectl

  GNUPGHOME=$(mktemp -d)
  export GNUPGHOME
  trap 'gpgconf --kill all; rm -r "$GNUPGHOME"' EXIT
  gpg --batch --quiet --passphrase '' --quick-generate-key mirror.test ed25519 sign never
  sign_repository mirror/debian
  sign_repository mirror/kubernetes
  mkdir -p "mirror/core:/stable:/v${kubernetes%.*}"
  mv mirror/kubernetes "mirror/core:/stable:/v${kubernetes%.*}/deb"
)

# Each image is the layer base and, but for pause, one more that holds its program.
build_layers() {
  local name program
  mkdir layers
  cp -a runtime layers/tree
  for name in ip{,6}tables{,-save,-restore}; do ln -s xtables-nft-multi "layers/tree/usr/sbin/$name"; done
  tar -C layers/tree -cf layers/base.tar .
  for program in etcd/etcd kubernetes/bin/kube{-apiserver,-controller-manager,-scheduler,-proxy,ctl}; do
    rm -r layers/tree
    install -Dt layers/tree/usr/local/bin "$program"
    tar -C layers/tree -cf "layers/${program##*/}.tar" usr
  done
  rm -r layers/tree
}
