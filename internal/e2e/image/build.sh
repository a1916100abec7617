#!/usr/bin/env bash
# Builds DIR/node.qcow2: a Debian cloud image that already holds what a node would download, since
# the test's guests reach no mirror. Nothing in it is configured for Kubernetes. Needs root.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1" && cd "$1"

suite=bookworm
kubernetes=1.34.3
etcd=3.6.5 # conda-forge's and Debian's are too old for the flags that kubeadm passes
cloud=linux-image-cloud-amd64,grub-pc-bin,systemd-sysv,systemd-resolved,systemd-timesyncd,udev,dbus,cloud-init,cloud-guest-utils
cloud+=,netplan.io,iproute2,kmod,procps,locales,openssh-server,sudo,curl,ca-certificates,e2fsprogs,fdisk,zstd
node=qemu-guest-agent,containerd,runc,containernetworking-plugins,iptables,conntrack

# once NAME INPUT COMMAND… makes NAME with the command, unless the same input has made it before.
once() {
  local name=$1 input=$2 started=$SECONDS
  shift 2
  [[ -e $name && $(cat "$name.input" 2>/dev/null) == "$input" ]] && return
  rm -rf --one-file-system "$name" "$name.input"
  "$@"
  echo "$input" >"$name.input"
  echo "==> $name took $((SECONDS - started)) s"
}

build_etcd() (
  mkdir etcd && cd etcd
  export GOWORK=off CGO_ENABLED=0
  go mod init etcd
  go get "go.etcd.io/etcd/server/v3@v$etcd"
  go build -ldflags '-s -w' -o etcd go.etcd.io/etcd/server/v3
)

# One container image stands for all that kubeadm names. Its entry point does the work of pause.
# It holds no CoreDNS, which the test leaves out, but kubeadm wants that name present all the same.
build_container() {
  mkdir container
  cp -a runtime container/root
  install -Dt container/root/usr/local/bin etcd/etcd kubernetes/bin/kube-{apiserver,controller-manager,scheduler,proxy}
  local name layer names
  for name in ip{,6}tables{,-save,-restore}; do ln -s xtables-nft-multi "container/root/usr/sbin/$name"; done
  tar -C container/root -cf container/layer.tar .
  layer=$(sha256sum container/layer.tar | cut -d' ' -f1)
  # Debian's containerd has its own idea of the pause image.
  names=$(kubernetes/bin/kubeadm config images list --kubernetes-version "$kubernetes" | sed 's/.*/"&",/' | tr -d '\n')
  echo '[{"Config":"config.json","Layers":["layer.tar"],"RepoTags":['"$names"'"registry.k8s.io/pause:3.6"]}]' >container/manifest.json
  echo '{"architecture":"amd64","os":"linux","rootfs":{"type":"layers","diff_ids":["sha256:'"$layer"'"]},
    "config":{"Entrypoint":["/usr/bin/catatonit","-P"],"Env":["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"]}}' >container/config.json
  tar -C container -cf container.tar manifest.json config.json layer.tar
  rm -r container
}

# The image's own containerd unpacks it here, which would take a guest minutes.
import_container() {
  # shellcheck disable=SC2016
  unshare --mount --net --pid --fork sh -ec '
    mount --bind root root && mount -t proc proc root/proc && mount -t tmpfs tmpfs root/run
    chroot root containerd --log-level error &
    until [ -S root/run/containerd/containerd.sock ]; do kill -0 $! && sleep 0.2; done
    chroot root ctr --namespace k8s.io images import - <container.tar
    kill $! && wait'
}

build_disk() {
  rm -rf --one-file-system root disk.raw
  cp -a debian root
  cp -r "$here/files/." root
  install -t root/usr/bin kubernetes/bin/kube{adm,let,ctl}
  # Where the kubernetes-cni package and every CNI put them.
  mkdir root/opt/cni && mv root/usr/lib/cni root/opt/cni/bin
  import_container
  rm -f root/etc/ssh/ssh_host_* root/etc/hostname root/var/lib/dbus/machine-id
  : >root/etc/machine-id
  printf '127.0.0.1 localhost\n::1 localhost\n' >root/etc/hosts
  ln -sf ../run/systemd/resolve/stub-resolv.conf root/etc/resolv.conf

  truncate -s 3G disk.raw
  echo 'start=2048,type=83,bootable' | sfdisk --quiet disk.raw
  mke2fs -q -t ext4 -L root -E offset=1048576 -d root disk.raw 3071M
  # GRUB goes before the partition table and into the gap after it, which needs no loop device.
  dd if=root/usr/lib/grub/i386-pc/boot.img of=disk.raw bs=440 count=1 conv=notrunc status=none
  chroot root grub-mkimage -O i386-pc -p '(hd0,msdos1)/boot/grub' biosdisk part_msdos ext2 normal linux >root/core.img
  dd if=root/core.img of=disk.raw bs=512 seek=1 conv=notrunc status=none
  qemu-img convert -O qcow2 disk.raw node.qcow2
  rm -rf --one-file-system root disk.raw
}

once debian "$suite $cloud $node" mmdebstrap --variant=apt --include="$cloud,$node" "$suite" debian
once runtime "$suite" mmdebstrap --variant=extract --include=iptables,conntrack,catatonit,busybox "$suite" runtime
once kubernetes "$kubernetes" micromamba create --yes --quiet --prefix "$PWD/kubernetes" --override-channels --channel conda-forge \
  "kubernetes-server=$kubernetes" "kubernetes-node=$kubernetes" "kubernetes-client=$kubernetes"
once etcd "$etcd" build_etcd
recipe=$(cd "$here" && find . -type f | sort | xargs cat | sha256sum)
once container.tar "$recipe" build_container
once node.qcow2 "$recipe" build_disk
