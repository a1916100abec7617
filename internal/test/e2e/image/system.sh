# shellcheck shell=bash disable=SC2154 # build.sh sets here.
# The guests' operating system. Nothing in it is for Kubernetes.

# bootstrap_debian INSTALLED OFFERED also downloads the packages OFFERED, with what they need, for the mirror.
bootstrap_debian() {
  mkdir debian debian/packages
  # shellcheck disable=SC2016 # mmdebstrap sets these variables.
  mmdebstrap --variant=apt --include="$1" \
    --customize-hook='rm -f "$1"/var/cache/apt/archives/*.deb' \
    --customize-hook='APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get --yes --download-only install '"$2" \
    --customize-hook='sync-out /var/cache/apt/archives debian/packages' \
    trixie debian/root
}

build_root() {
  cp -a debian/root root
  cp -r "$here/files/." root
  cp mirror/debian/Release.key root/usr/share/keyrings/mirror.asc
  rm -f root/etc/ssh/ssh_host_* root/etc/hostname root/var/lib/dbus/machine-id
  : >root/etc/machine-id
  printf '127.0.0.1 localhost\n::1 localhost\n' >root/etc/hosts
  ln -sf ../run/systemd/resolve/stub-resolv.conf root/etc/resolv.conf
}

build_disk() {
  rm -f disk.raw
  truncate -s 2G disk.raw
  echo 'start=2048,type=83,bootable' | sfdisk --quiet disk.raw
  mke2fs -q -t ext4 -L root -E offset=1048576 -d root disk.raw 2047M
  # GRUB goes before the partition table and into the gap after it, which needs no loop device.
  dd if=root/usr/lib/grub/i386-pc/boot.img of=disk.raw bs=440 count=1 conv=notrunc status=none
  chroot root grub-mkimage -O i386-pc -p '(hd0,msdos1)/boot/grub' biosdisk part_msdos ext2 normal linux >core.img
  dd if=core.img of=disk.raw bs=512 seek=1 conv=notrunc status=none
  qemu-img convert -O qcow2 disk.raw node.qcow2
  rm disk.raw core.img
}
