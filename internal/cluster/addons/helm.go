package addons

import "terraform-provider-pve/internal/pve/token"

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
