package ceph

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/base/yamltext"
)

// The names that ceph-csi's manifests and its Helm chart expect.
const (
	SecretName    = "csi-rbd-secret"
	configMapName = "ceph-csi-config"
	driverName    = "rbd.csi.ceph.com"
	imageFeatures = "layering"
)

// CSI is all that ceph-csi's RBD driver is told.
type CSI struct {
	FSID, Pool, UserID, Key string
	Monitors                []string
	Namespace               string
	Class                   StorageClass
}

// StorageClass is the user's part of one.
type StorageClass struct {
	Name, FSType, ReclaimPolicy string
	Default                     bool
}

type clusterConfig struct {
	ClusterID string   `json:"clusterID" yaml:"clusterID"`
	Monitors  []string `json:"monitors"  yaml:"monitors"`
}

type metadata struct {
	Name        string
	Namespace   string            `yaml:",omitempty"`
	Annotations map[string]string `yaml:",omitempty"`
}

type manifest struct {
	APIVersion           string `yaml:"apiVersion"`
	Kind                 string
	Metadata             metadata
	Data                 map[string]string `yaml:",omitempty"`
	StringData           map[string]string `yaml:"stringData,omitempty"`
	Provisioner          string            `yaml:",omitempty"`
	Parameters           map[string]string `yaml:",omitempty"`
	ReclaimPolicy        string            `yaml:"reclaimPolicy,omitempty"`
	AllowVolumeExpansion bool              `yaml:"allowVolumeExpansion,omitempty"`
}

type helmValues struct {
	CSIConfig    []clusterConfig `yaml:"csiConfig"`
	Secret       helmSecret
	StorageClass helmClass `yaml:"storageClass"`
}

type helmSecret struct {
	Create  bool
	Name    string
	UserID  string `yaml:"userID"`
	UserKey string `yaml:"userKey"`
}

type helmClass struct {
	Create               bool
	Name                 string
	Annotations          map[string]string `yaml:",omitempty"`
	ClusterID            string            `yaml:"clusterID"`
	Pool                 string
	ImageFeatures        string `yaml:"imageFeatures"`
	MapOptions           string `yaml:"mapOptions,omitempty"`
	FSType               string `yaml:"fstype"`
	ReclaimPolicy        string `yaml:"reclaimPolicy"`
	AllowVolumeExpansion bool   `yaml:"allowVolumeExpansion"`
}

// HelmValues are for the chart ceph-csi-rbd.
func (c CSI) HelmValues() (string, error) {
	return yamltext.Encode(helmValues{
		CSIConfig: c.clusters(),
		Secret:    helmSecret{Create: true, Name: SecretName, UserID: c.UserID, UserKey: c.Key},
		StorageClass: helmClass{
			Create: true, Name: c.Class.Name, Annotations: c.Class.annotations(), ClusterID: c.FSID, Pool: c.Pool, ImageFeatures: imageFeatures,
			MapOptions: c.mapOptions(), FSType: c.Class.FSType, ReclaimPolicy: c.Class.ReclaimPolicy, AllowVolumeExpansion: true,
		},
	})
}

// Manifests are the YAML of config_map, secret and storage_class.
func (c CSI) Manifests() (map[string]string, error) {
	config, err := json.Marshal(c.clusters())
	if err != nil {
		return nil, err
	}
	rendered := map[string]string{}
	for name, object := range map[string]manifest{
		"config_map": {
			APIVersion: "v1", Kind: "ConfigMap", Metadata: metadata{Name: configMapName, Namespace: c.Namespace},
			Data: map[string]string{"config.json": string(config)},
		},
		"secret": {
			APIVersion: "v1", Kind: "Secret", Metadata: metadata{Name: SecretName, Namespace: c.Namespace},
			StringData: map[string]string{"userID": c.UserID, "userKey": c.Key},
		},
		"storage_class": {
			APIVersion: "storage.k8s.io/v1", Kind: "StorageClass", Metadata: metadata{Name: c.Class.Name, Annotations: c.Class.annotations()},
			Provisioner: driverName, Parameters: c.parameters(), ReclaimPolicy: c.Class.ReclaimPolicy, AllowVolumeExpansion: true,
		},
	} {
		if rendered[name], err = yamltext.Encode(object); err != nil {
			return nil, err
		}
	}
	return rendered, nil
}

func (c CSI) clusters() []clusterConfig {
	return []clusterConfig{{ClusterID: c.FSID, Monitors: c.Monitors}}
}

func (c CSI) parameters() map[string]string {
	const prefix = "csi.storage.k8s.io/"
	parameters := map[string]string{"clusterID": c.FSID, "pool": c.Pool, "imageFeatures": imageFeatures, prefix + "fstype": c.Class.FSType}
	for _, operation := range []string{"provisioner", "controller-expand", "controller-publish", "node-stage"} {
		parameters[prefix+operation+"-secret-name"] = SecretName
		parameters[prefix+operation+"-secret-namespace"] = c.Namespace
	}
	if options := c.mapOptions(); options != "" {
		parameters["mapOptions"] = options
	}
	return parameters
}

// mapOptions tells the kernel's client to speak protocol v2 to monitors on its port.
func (c CSI) mapOptions() string {
	if slices.ContainsFunc(c.Monitors, func(address string) bool { return strings.HasSuffix(address, ":3300") }) {
		return "ms_mode=prefer-crc"
	}
	return ""
}

func (s StorageClass) annotations() map[string]string {
	if !s.Default {
		return nil
	}
	return map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}
}

// InPool reports whether a volume is an image that ceph-csi keeps in a Ceph cluster's pool.
func InPool(volume *corev1.CSIPersistentVolumeSource, fsid, pool string) bool {
	return volume.Driver == driverName && volume.VolumeAttributes["clusterID"] == fsid && volume.VolumeAttributes["pool"] == pool
}
