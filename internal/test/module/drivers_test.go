package module

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestADriverKeepsItsStorageWhileVolumesAreBound(t *testing.T) {
	t.Parallel()
	w := start(t, testenv.WithSSH())
	const ceph, both = `ceph = { pool = { name = "k8s" } }`, `csi = { storages = { local-lvm = {}, ceph-vm = {} } }`
	with := w.editableK3s(ceph, both)
	claim := func(name string, source corev1.CSIPersistentVolumeSource) {
		w.k.Claim(name, corev1.PersistentVolumeSpec{PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &source}})
	}
	region, fsid := w.ws.Resource("module.cluster.pve_csi_token.this[0]").Get("region").String(), w.ws.Resource("module.cluster.pve_ceph_client.this[0]").Get("fsid").String()
	claim("zonal", corev1.CSIPersistentVolumeSource{Driver: "csi.proxmox.sinextra.dev", VolumeHandle: region + "/pve1/local-lvm/vm-9999-pvc-1"})
	claim("shared", corev1.CSIPersistentVolumeSource{Driver: "csi.proxmox.sinextra.dev", VolumeHandle: region + "//ceph-vm/vm-9999-pvc-2"})
	claim("far", corev1.CSIPersistentVolumeSource{Driver: "csi.proxmox.sinextra.dev", VolumeHandle: "elsewhere/pve1/local-lvm/vm-9999-pvc-3"})
	claim("image", corev1.CSIPersistentVolumeSource{Driver: "rbd.csi.ceph.com", VolumeHandle: "1", VolumeAttributes: map[string]string{"clusterID": fsid, "pool": "k8s"}})

	const one = `csi = { storages = { ceph-vm = {} } }`
	refusal := with(one).Try("plan").ExpectError("Volumes in use need a storage", "default/zonal", "csi.storages").String()
	for _, other := range []string{"default/shared", "default/far", "default/image"} {
		expect.Lacks(t, "the refusal", refusal, other)
	}
	w.k.DeleteClaim("zonal")
	w.ws.Apply()

	with(`csi = null`, `ceph = null`).Try("plan").ExpectError("Volumes in use need the CSI token", "default/shared", "Volumes in use need the Ceph client", "default/image")
	w.k.DeleteClaim("image")
	with(one, `ceph = null`).Apply()

	with(`csi = null`, `ceph = null`).Destroy()
	expect.Same(t, "the VMs", w.API.VMNames())
}
