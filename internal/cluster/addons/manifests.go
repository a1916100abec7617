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

type helmValues struct {
	Config       config       `yaml:"config"`
	StorageClass []chartClass `yaml:"storageClass,omitempty"`
	Pod          podValues    `yaml:",inline"`
	Controller   podValues    `yaml:"controller,omitempty"`
	Volumes      []volume     `yaml:"extraVolumes,omitempty"`
	Mounts       []mount      `yaml:"extraVolumeMounts,omitempty"`
}

type chartClass struct {
	Class       StorageClass      `yaml:",inline"`
	Annotations map[string]string `yaml:"annotations,omitempty"`
}

type podValues struct {
	Annotations map[string]string `yaml:"podAnnotations,omitempty"`
}

type volume struct {
	Name        string `yaml:"name"`
	DownwardAPI struct {
		Items [1]struct {
			Path     string `yaml:"path"`
			FieldRef struct {
				FieldPath string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
		} `yaml:"items"`
	} `yaml:"downwardAPI"`
}

type mount struct {
	Name      string `yaml:"name"`
	MountPath string `yaml:"mountPath"`
	SubPath   string `yaml:"subPath"`
	ReadOnly  bool   `yaml:"readOnly"`
}

// HelmValues returns values for the add-on's chart. ca may be empty.
func HelmValues(a token.Addon, cluster Cluster, ca string, classes []StorageClass) string {
	values := helmValues{Config: config{[]Cluster{cluster}}}
	for _, class := range classes {
		values.StorageClass = append(values.StorageClass, chartClass{class, class.annotations()})
	}
	if ca != "" {
		values.trust(a, ca)
	}
	return render(values)
}

// trust puts the CA among the system's. Neither chart can make a ConfigMap, so the certificate
// travels as an annotation of the pod, which also restarts the pod when it changes.
func (v *helmValues) trust(addon token.Addon, ca string) {
	const name, file = "proxmox-ca", "proxmox-ca.pem"
	pod := &v.Pod
	if addon == token.CSI {
		pod = &v.Controller
	}
	pod.Annotations = map[string]string{name: ca}
	source := volume{Name: name}
	item := &source.DownwardAPI.Items[0]
	item.Path, item.FieldRef.FieldPath = file, "metadata.annotations['"+name+"']"
	v.Volumes, v.Mounts = []volume{source}, []mount{{name, "/etc/ssl/certs/" + file, file, true}}
}
