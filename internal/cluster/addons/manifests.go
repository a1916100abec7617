package addons

import (
	"encoding/base64"
	"regexp"
	"strings"

	"terraform-provider-pve/internal/pve/token"
)

type metadata struct {
	Name        string            `yaml:"name"`
	Namespace   string            `yaml:"namespace,omitempty"`
	Labels      map[string]string `yaml:"labels,omitempty"`
	Annotations map[string]string `yaml:"annotations,omitempty"`
}

type object struct {
	APIVersion string   `yaml:"apiVersion"`
	Kind       string   `yaml:"kind"`
	Metadata   metadata `yaml:"metadata"`
}

const csiNamespace = "csi-proxmox"

// The keys of an add-on's Secret.
const (
	ConfigKey = "config.yaml"
	CAKey     = "ca.crt"
)

// SecretName says where the add-on's stock manifests look for their Secret.
func SecretName(a token.Addon) (namespace, name string) {
	if a == token.CSI {
		return csiNamespace, "proxmox-csi-plugin"
	}
	return "kube-system", "proxmox-cloud-controller-manager"
}

// Secret returns the Secret that the add-on's stock manifests mount, with ca.crt if ca is not empty.
func Secret(a token.Addon, cluster Cluster, ca string) string {
	var meta metadata
	meta.Namespace, meta.Name = SecretName(a)
	data := map[string]string{ConfigKey: base64.StdEncoding.EncodeToString([]byte(Config(cluster)))}
	if ca != "" {
		data[CAKey] = base64.StdEncoding.EncodeToString([]byte(ca))
	}
	return render(struct {
		Object object            `yaml:",inline"`
		Type   string            `yaml:"type"`
		Data   map[string]string `yaml:"data"`
	}{object{"v1", "Secret", meta}, "Opaque", data})
}

// CSINamespace returns the driver's Namespace, which must admit its privileged node pods.
func CSINamespace() string {
	return render(object{"v1", "Namespace", metadata{
		Name: csiNamespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "privileged"},
	}})
}

// StorageClass offers one Proxmox storage to Kubernetes. Its YAML form is the chart's.
type StorageClass struct {
	Name          string `yaml:"name"`
	Storage       string `yaml:"storage"`
	FSType        string `yaml:"fstype"`
	Cache         string `yaml:"cache,omitempty"`
	SSD           bool   `yaml:"ssd,omitempty"`
	ReclaimPolicy string `yaml:"reclaimPolicy"`
	Default       bool   `yaml:"-"`
}

var notInClassName = regexp.MustCompile(`[^a-z0-9]+`)

// ClassName turns a storage's name into one that Kubernetes accepts.
func ClassName(storage string) string {
	return notInClassName.ReplaceAllString(strings.ToLower(storage), "-")
}

func (c StorageClass) annotations() map[string]string {
	if !c.Default {
		return nil
	}
	return map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}
}

// Manifest returns the StorageClass.
func (c StorageClass) Manifest() string {
	parameters := map[string]string{"storage": c.Storage, "csi.storage.k8s.io/fstype": c.FSType}
	if c.Cache != "" {
		parameters["cache"] = c.Cache
	}
	if c.SSD {
		parameters["ssd"] = "true"
	}
	return render(struct {
		Object        object            `yaml:",inline"`
		Provisioner   string            `yaml:"provisioner"`
		Expansion     bool              `yaml:"allowVolumeExpansion"`
		BindingMode   string            `yaml:"volumeBindingMode"`
		ReclaimPolicy string            `yaml:"reclaimPolicy"`
		Parameters    map[string]string `yaml:"parameters"`
	}{
		object{"storage.k8s.io/v1", "StorageClass", metadata{Name: c.Name, Annotations: c.annotations()}},
		csiDriver, true, "WaitForFirstConsumer", c.ReclaimPolicy, parameters,
	})
}
