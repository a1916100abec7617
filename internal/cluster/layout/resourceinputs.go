package layout

import "terraform-provider-pve/internal/base/input"

// The module passes these inputs on to a resource. They are declared so that a wrong key or type is refused.

// ImageSource is a pool's image.
type ImageSource struct {
	URL      Text `hcl:"url"`
	Path     Text `hcl:"path" aka:"file"`
	Checksum Text `hcl:"checksum" aka:"sha256 sha512 digest"`
	Download Text `hcl:"download"`
	Platform
}

// Platform is the machine that an image's template is.
type Platform struct {
	Firmware   Text `hcl:"firmware" aka:"bios uefi efi"`
	Machine    Text `hcl:"machine" aka:"chipset machine_type"`
	SecureBoot Flag `hcl:"secure_boot" aka:"pre_enrolled_keys"`
	TPM        Flag `hcl:"tpm" aka:"tpm_state"`
}

type Image struct {
	ImageSource
	Storage Text                 `hcl:"storage" aka:"image_storage datastore_id"`
	DiskGiB Size                 `hcl:"disk_gib"`
	Prepare input.Value[Prepare] `hcl:"prepare"`
}

type Prepare struct {
	UserData Text  `hcl:"user_data"`
	Revision Text  `hcl:"revision"`
	Address  Text  `hcl:"address"`
	Gateway  Text  `hcl:"gateway"`
	DNS      Texts `hcl:"dns"`
	Timeout  Text  `hcl:"timeout"`
}

type IDRange struct {
	From Number `hcl:"from,required" aka:"start min"`
	To   Number `hcl:"to,required" aka:"end max"`
}

type Rollout struct {
	Reboot         Flag   `hcl:"reboot" aka:"restart"`
	Rebuild        Flag   `hcl:"rebuild"`
	Upgrade        Flag   `hcl:"upgrade"`
	Replace        Flag   `hcl:"replace"`
	MaxUnavailable Number `hcl:"max_unavailable"`
}

type Drain struct {
	Timeout             Text `hcl:"timeout"`
	OnTimeout           Text `hcl:"on_timeout"`
	DeleteEmptyDirData  Flag `hcl:"delete_emptydir_data" aka:"delete_local_data"`
	DeleteUnmanagedPods Flag `hcl:"delete_unmanaged_pods" aka:"force"`
	DeleteLocalVolumes  Flag `hcl:"delete_local_volumes"`
}

type Timeouts struct {
	Create Text `hcl:"create"`
	Update Text `hcl:"update"`
	Delete Text `hcl:"delete" aka:"destroy"`
}

type Kubernetes struct {
	Kubeconfig    Text `hcl:"kubeconfig"`
	ConfigPath    Text `hcl:"config_path" aka:"kubeconfig_path"`
	Context       Text `hcl:"context" aka:"config_context"`
	Server        Text `hcl:"server" aka:"host endpoint"`
	TLSServerName Text `hcl:"tls_server_name"`
}

type Etcd struct {
	CACertificate     Text  `hcl:"ca_certificate"`
	ClientCertificate Text  `hcl:"client_certificate"`
	ClientKey         Text  `hcl:"client_key"`
	Endpoints         Texts `hcl:"endpoints"`
	External          Flag  `hcl:"external"`
}

type Secrets struct {
	TokenRotation         Text   `hcl:"token_rotation" aka:"rotation"`
	ClientCertificateDays Number `hcl:"client_certificate_days"`
	EndpointMovedFrom     Text   `hcl:"endpoint_moved_from"`
}

// TokenSettings are what ccm and csi have in common.
type TokenSettings struct {
	URL           Text `hcl:"url" aka:"endpoint"`
	CACertificate Text `hcl:"ca_certificate"`
	Insecure      Flag `hcl:"insecure"`
	Rotation      Text `hcl:"rotation"`
	RotationGrace Text `hcl:"rotation_grace"`
	TokenInUse    Text `hcl:"token_in_use"`
}

type CCM struct {
	Enabled Flag `hcl:"enabled"`
	TokenSettings
}

type CSI struct {
	Storages input.Value[map[string]CSIStorage] `hcl:"storages,required"`
	DisksOn  Text                               `hcl:"disks_on"`
	TokenSettings
}

type StorageClass struct {
	Name          Text `hcl:"name"`
	Default       Flag `hcl:"default" aka:"is_default"`
	FSType        Text `hcl:"fstype" aka:"filesystem"`
	ReclaimPolicy Text `hcl:"reclaim_policy"`
}

type CSIStorage struct {
	StorageClass
	Cache Text `hcl:"cache"`
	SSD   Flag `hcl:"ssd"`
}

type Ceph struct {
	Name         Text                      `hcl:"name"`
	Pool         input.Value[CephPool]     `hcl:"pool,required"`
	Namespace    Text                      `hcl:"namespace"`
	StorageClass input.Value[StorageClass] `hcl:"storage_class"`
}

type CephPool struct {
	Name            Text   `hcl:"name,required"`
	Size            Number `hcl:"size" aka:"replicas"`
	MinSize         Number `hcl:"min_size"`
	Autoscale       Flag   `hcl:"autoscale"`
	DeleteOnDestroy Flag   `hcl:"delete_on_destroy"`
}
