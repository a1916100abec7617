package snapshot_test

import (
	"testing"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/test/testenv"
)

func TestADiskWithAPluginsOwnNameIsNotTakenForACSIVolume(t *testing.T) {
	t.Parallel()
	w := start(t, testenv.WithWorld(func(w *pvesim.World) {
		w.Storages = append(w.Storages, pvesim.Storage{ID: "linstor", Type: "drbd"}, pvesim.Storage{ID: "nas", Type: "custom"})
	}))
	w.API.Clone(9001, 300, "vm300", "full=1", "storage=linstor")
	w.API.Clone(9001, 301, "vm301", "full=1", "storage=nas")
	w.take(300, 301).ExpectSuccess()
	w.rollBack(1).ExpectSuccess()
	w.destroy().ExpectSuccess()

	stranger := w.API.Clone(9001, 302, "vm302", "full=1", "storage=nas")
	w.API.Configure(301, "scsi1="+stranger.Config["scsi0"])
	w.take(301).ExpectError("has CSI volumes attached", "scsi1")
}
