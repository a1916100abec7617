package ceph

import corev1 "k8s.io/api/core/v1"

// SecretName is that of the Secret with the client's key.
const SecretName = "csi-rbd-secret"

// InPool tells whether a volume is an image that ceph-csi keeps in a Ceph cluster's pool.
func InPool(volume *corev1.CSIPersistentVolumeSource, fsid, pool string) bool {
	return volume.Driver == driverName && volume.VolumeAttributes["clusterID"] == fsid && volume.VolumeAttributes["pool"] == pool
}
