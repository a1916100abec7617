#!/usr/bin/env bash
# Builds DIR/uefi.qcow2 from the root that image/build.sh has left in DIR. Needs root.
# The disk has no BIOS boot code, and starts through Debian's signed shim, GRUB and kernel.
set -euo pipefail

script=$(realpath "$0")
cd "$1"
[[ uefi.qcow2 -nt root.input && uefi.qcow2 -nt $script ]] && exit

if [[ ! -d signed ]]; then
  rm -rf signed.new
  mmdebstrap --variant=extract --include=shim-signed,grub-efi-amd64-signed trixie signed.new
  mv signed.new signed
fi

rm -f uefi.raw
truncate -s 2G uefi.raw
printf 'label: gpt\nstart=1MiB,size=63MiB,type=uefi\nstart=64MiB,size=1983MiB,type=linux\n' | sfdisk --quiet uefi.raw
mke2fs -q -t ext4 -L root -E offset=$((64 << 20)) -d root uefi.raw 1983M

esp=uefi.raw@@1M
mformat -i $esp -T $((63 << 11)) -h 64 -s 32 ::
mmd -i $esp ::EFI ::EFI/BOOT ::EFI/debian
mcopy -i $esp signed/usr/lib/shim/shimx64.efi.signed ::EFI/BOOT/BOOTX64.EFI
mcopy -i $esp signed/usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed ::EFI/BOOT/grubx64.efi
printf 'search --label --set=root root\nconfigfile /boot/grub/grub.cfg\n' | mcopy -i $esp - ::EFI/debian/grub.cfg

qemu-img convert -O qcow2 uefi.raw uefi.qcow2.new
mv uefi.qcow2.new uefi.qcow2
rm uefi.raw
