package template_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/pve/placement"
	"terraform-provider-pve/internal/pve/template"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

var secure = template.Firmware{UEFI: true, Q35: true, SecureBoot: true, TPM: true}

func TestAUEFITemplateIsBuiltCopiedAndClonedOnEveryKindOfStorage(t *testing.T) {
	t.Parallel()
	testenv.EachRelease(t, func(t *testing.T, release testenv.Option) {
		images, chain := []string{"images"}, map[string]string{"snapshot-as-volume-chain": "1"}
		sim := testenv.Start(t, release, testenv.WithWorld(func(w *pvesim.World) {
			w.Storages = append(w.Storages,
				pvesim.Storage{ID: "files", Type: "dir", Path: "/files", Content: images}, pvesim.Storage{ID: "nas", Type: "nfs", Content: images},
				pvesim.Storage{ID: "zfs", Type: "zfspool", Content: images}, pvesim.Storage{ID: "thick", Type: "lvm", Shared: true, Content: images},
				pvesim.Storage{ID: "san", Type: "lvm", Shared: true, Content: images, Settings: chain},
				pvesim.Storage{ID: "raid", Type: "lvm", Content: images, Settings: chain})
		}))
		var version struct{ Release string }
		sim.API.Get(&version, "/version")
		is9 := strings.HasPrefix(version.Release, "9")
		for i, storage := range []string{"ceph-vm", "local-lvm", "files", "nas", "zfs", "thick", "san", "raid"} {
			if !is9 && (storage == "san" || storage == "raid") {
				continue // Proxmox 8 has no volume chains.
			}
			s := newState(t, sim)
			s.apply(template.Spec{
				Name: storage, Storage: storage, Image: fromFile(t), Hosts: []string{"pve1", "pve2"}, Firmware: secure,
				IDRange: &placement.IDRange{From: 700 + 10*i, To: 705 + 10*i},
			}).ExpectSuccess()
			for _, id := range s.IDs {
				vm := sim.API.VM(id)
				expect.Equal(t, "the firmware on "+storage,
					fmt.Sprintln(vm.Config["bios"], vm.Config["machine"], vm.Option("efidisk0", "efitype"), vm.Option("efidisk0", "pre-enrolled-keys"), vm.Option("tpmstate0", "version")),
					"ovmf q35 4m 1 v2.0\n")
				expect.Contains(t, "the cloud-init drive on "+storage, fmt.Sprint(vm.Config["scsi30"]), "cloudinit")
			}
			full := "full=" + map[bool]string{true: "1", false: "0"}[storage == "thick" || storage == "san" || storage == "raid"]
			clone := sim.API.Clone(s.IDs["pve1"], 709+10*i, "clone", full)
			sim.API.Power(clone.ID, "start")
			// Proxmox 8 keeps a TPM's state raw, which on files takes no snapshot.
			canSnapshot := storage != "thick" && (is9 || storage != "files" && storage != "nas")
			sim.API.Power(clone.ID, "stop")
			if err := sim.API.TryTask("POST", clone.Path()+"/snapshot", "snapname=probe"); (err == nil) != canSnapshot {
				t.Errorf("a snapshot of %v: %v", clone.Config, err)
			}
			sim.API.DeleteVM(clone.ID)
			expect.NoError(t, template.Delete(t.Context(), s.api, s.State))
			for _, volume := range slices.Concat(sim.API.Volumes("pve1", storage), sim.API.Volumes("pve2", storage)) {
				expect.Equal(t, "whether "+volume+" is left of the template", strings.Contains(volume, "-7"), false)
			}
		}
	})
}

// Proxmox makes a TPM's keys at its first start, and copies them into every clone.
func TestThePreparationsBootSeesNoTPMAndItsEFIVariablesAreDropped(t *testing.T) {
	t.Parallel()
	sim := testenv.Start(t, testenv.WithTimeScale(0.05))
	s := newState(t, sim)
	writes := sim.WritesDuring(func() {
		s.apply(template.Spec{Name: "t", Storage: "ceph-vm", Image: fromFile(t), Firmware: secure, Prepare: &template.Preparation{Timeout: time.Hour}}).ExpectSuccess()
	})
	var steps []string
	for _, write := range writes {
		for _, key := range slices.Sorted(maps.Keys(write.Params)) {
			if key == "efidisk0" || key == "tpmstate0" {
				steps = append(steps, "new "+key)
			}
		}
		if _, power, found := strings.Cut(write.Path, "/status/"); found {
			steps = append(steps, power)
		}
	}
	expect.Equal(t, "the steps", strings.Join(steps, ", "), "new efidisk0, start, shutdown, new efidisk0, new tpmstate0")
	volumes := slices.DeleteFunc(sim.API.Volumes("pve1", "ceph-vm"), func(v string) bool { return !strings.Contains(v, fmt.Sprintf("-%d-", s.IDs["pve1"])) })
	expect.Equal(t, "the number of its volumes", len(volumes), 4)
}

func TestEachFirmwareHasARefOfItsOwn(t *testing.T) {
	digests := map[string]bool{}
	all := []template.Firmware{{}, {Q35: true}, {TPM: true}, {UEFI: true}, {UEFI: true, Q35: true}, {UEFI: true, Q35: true, SecureBoot: true}, secure}
	for _, firmware := range all {
		digest, err := template.Spec{Image: fromURL(t, "http://127.0.0.1/a", sum(nil)), Firmware: firmware}.Digest(t.Context())
		expect.NoError(t, err)
		digests[digest] = true
	}
	expect.Equal(t, "the number of digests", len(digests), len(all))
}
