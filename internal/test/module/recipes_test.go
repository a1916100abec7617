package module

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const recipeKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl ops@example.com"

// recipes are the templates that some public instructions leave behind, and what their nodes must have beyond
// what all do. Both are KEY=VALUE pairs.
var recipes = map[string]struct{ template, want string }{
	// The cloud-init example of Proxmox's manual, as many scripts repeat it.
	"manual": {
		"memory=2048 scsihw=virtio-scsi-pci scsi0=DISK ide2=CLOUDINIT boot=order=scsi0 serial0=socket vga=serial0",
		"cpu=x86-64-v2-AES vga=serial0 scsihw=virtio-scsi-pci",
	},
	// UntouchedWagons/Ubuntu-CloudInit-Docs. Its vendor snippet is on the one host where the script ran.
	"cloudinit-docs": {
		"ostype=l26 memory=1024 balloon=0 agent=1 bios=ovmf machine=q35 efidisk0=EFI,pre-enrolled-keys=0 cpu=host sockets=1 cores=1 vga=serial0 serial0=socket " +
			"scsihw=virtio-scsi-pci virtio0=DISK,discard=on boot=order=virtio0 scsi1=CLOUDINIT cicustom=vendor=local:snippets/ubuntu.yaml " +
			"tags=cloudinit;noble ciuser=ops sshkeys=KEY ipconfig0=ip=dhcp",
		"bios=ovmf machine=q35 cpu=host boot=order=virtio0 scsi1= cicustom=",
	},
	// christensenjairus/ClusterCreator, which boots the template with a static address.
	"clustercreator": {
		"machine=type=q35 cores=4 sockets=1 memory=4096 agent=1 onboot=1 autostart=1 balloon=0 cpu=cputype=x86-64-v3 numa=1 scsihw=virtio-scsi-pci " +
			"virtio0=DISK,iothread=1 ide2=CLOUDINIT boot=c bootdisk=virtio0 serial0=socket vga=serial0 ciuser=ops sshkeys=KEY " +
			"ipconfig0=gw=192.0.2.1,ip=192.0.2.250/24 nameserver=192.0.2.53 searchdomain=example.test hotplug=cpu,disk,network,usb",
		"hotplug=disk,network,usb numa=1 cpu=cputype=x86-64-v3",
	},
	// jaredmcqueen/lab-automation.
	"lab-automation": {
		"memory=1024 cores=1 sockets=1 vcpus=1 scsihw=virtio-scsi-pci virtio0=DISK serial0=socket boot=c bootdisk=virtio0 agent=1 hotplug=disk,network,usb vga=qxl ide2=CLOUDINIT",
		"vcpus= vga=qxl",
	},
	// The Packer build of ChristianLempa/boilerplates, here with the installer's ISO left in it.
	"packer": {
		"ostype=other cpu=kvm64 cores=1 sockets=1 memory=2048 agent=1 onboot=0 scsihw=virtio-scsi-pci virtio0=DISK ide0=CLOUDINIT boot=c " +
			"ide2=local:iso/ubuntu-22.04-live-server-amd64.iso,media=cdrom",
		"ide2=none,media=cdrom boot=order=virtio0",
	},
	// The Packer build of kubernetes-sigs/image-builder: two sockets, an EFI disk under a BIOS, and no cloud-init drive.
	"image-builder": {
		"bios=seabios efidisk0=EFI,efitype=4m,pre-enrolled-keys=1 cores=2 sockets=2 numa=0 memory=2048 agent=1 onboot=0 scsihw=virtio-scsi-pci " +
			"scsi0=DISK ide2=none,media=cdrom boot=order=scsi0;ide2;net0 tags=v1.34.3",
		"sockets=1 boot=order=scsi0;ide2;net0",
	},
}

func pairs(text string) map[string]string {
	values := map[string]string{}
	for pair := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(pair, "=")
		values[key] = value
	}
	return values
}

func withRecipe(template string) testenv.Option {
	template = strings.NewReplacer("DISK", "local-lvm:base-9100-disk-1,size=4G", "EFI", "local-lvm:base-9100-disk-0,size=4M",
		"CLOUDINIT", "local-lvm:vm-9100-cloudinit,media=cdrom", "KEY", strings.ReplaceAll(url.QueryEscape(recipeKey), "+", "%20")).Replace(template)
	return testenv.WithWorld(func(w *pvesim.World) {
		w.VMs = append(w.VMs, pvesim.VM{ID: 9100, Host: "pve1", Config: pairs(template + " name=recipe template=1 net0=virtio=BC:24:11:00:91:00,bridge=vmbr0")})
		for _, file := range []string{"snippets/ubuntu.yaml", "iso/ubuntu-22.04-live-server-amd64.iso"} {
			w.Storages[0].Volumes = append(w.Storages[0].Volumes, pvesim.Volume{Name: file, Host: "pve1", Data: []byte("#cloud-config\n")})
		}
	})
}

func TestPublicTemplateRecipesMakeClusters(t *testing.T) {
	t.Parallel()
	for name, recipe := range recipes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := start(t, withRecipe(recipe.template))
			w.ws.Write(call(staticCluster, w.loopback(), `template = "recipe"`, `storage = "local-lvm"`,
				`control_plane = { count = 1, ha = false, cores = 3, memory_mib = 3000 }`, pools(`a = { count = 2, address_block = 1, cores = 3, memory_mib = 3000 }`))).AddModule().Run("get")
			w.ws.Apply()

			var identities, workerHosts []string
			for _, node := range []string{"prod-cp-1", "prod-a-1", "prod-a-2"} {
				vm, guest := w.API.VMNamed(node), w.guest(node)
				expect.Equal(t, node+"'s size", fmt.Sprint(guest.Cores, guest.MemoryMiB), "3 3000")
				for key, want := range pairs("onboot=1 agent=1 balloon=0 " + recipe.want) {
					expect.Equal(t, node+"'s "+key, vm.Config[key], want)
				}
				if strings.Contains(recipe.template, "sshkeys") {
					expect.Contains(t, node+"'s first-boot data", unpacked(slices.Concat(guest.MetaData, guest.UserData, guest.VendorData)), "ops", recipeKey)
				}
				identities = append(identities, guest.UUID, vm.Option("net0", "virtio"), guest.Addresses[0].String())
				if node != "prod-cp-1" {
					workerHosts = append(workerHosts, vm.Host)
				}
			}
			slices.Sort(identities)
			expect.Equal(t, "the distinct UUIDs, MACs and addresses", len(slices.Compact(identities)), 9)
			expect.Equal(t, "the hosts of the workers", len(slices.Compact(workerHosts)), 2)
		})
	}
}
