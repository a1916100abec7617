package template_test

import (
	"context"
	"testing"

	"terraform-provider-pve/internal/pve/template"
	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/inprocess"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestATemplateIsBuiltOnEveryKindOfStorageFromASlowShare(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"drbd", "custom", "zfs", "zfspool", "btrfs", "cifs", "iscsi"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			sim := testenv.Start(t, testenv.WithWorld(func(w *pvesim.World) {
				w.Options = map[string]string{"next-id": "lower=200,upper=300"}
				w.Storages = append(w.Storages, pvesim.Storage{ID: "site", Type: kind, Path: "/mnt/site"}, pvesim.Storage{ID: "share", Type: "nfs", Content: []string{"import"}})
			}))
			sim.DelayVolumes("share", 2)
			sim.DelayVolumes("site", 2)
			s := newState(t, sim)
			result := s.apply(template.Spec{Name: "t", Storage: "site", ImageStorage: "share", Bridge: "vmbr0", DiskGiB: 8, Image: fromFile(t)})
			if kind == "iscsi" {
				result.ExpectError("No storage site holds VM disks")
				return
			}
			result.ExpectSuccess()
			expect.Equal(t, "whether there is a copy", len(s.IDs) > 0, true)
			for _, id := range s.IDs {
				expect.Equal(t, "whether the id is in next-id's range", id >= 200 && id < 300, true)
				expect.Equal(t, "the disk's size", sim.API.VM(id).Option("scsi0", "size"), "8G")
			}
			inprocess.Run(t, func(ctx context.Context) error { return template.Delete(ctx, s.api, s.State) })
			expect.Same(t, "what is left", append(sim.API.Volumes("pve1", "site"), sim.API.Volumes("pve3", "site")...))
		})
	}
}
