// Package kubeadm is the distribution kubeadm.
package kubeadm

import (
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/yamldoc"
)

const (
	name            = "kubeadm"
	configAttribute = "kubeadm_config"
	packagesURL     = "https://pkgs.k8s.io"
	defaultRegistry = "registry.k8s.io"
)

// Distribution is kubeadm.
type Distribution struct{}

var _ distro.Installer = Distribution{}

// Facts implements distro.Distribution.
func (Distribution) Facts() distro.Facts { return facts }

var facts = distro.Facts{
	Name: name, Title: name, ConfigAttribute: configAttribute,
	DNSTolerations:   []string{distro.ControlPlaneRole, "CriticalAddonsOnly"},
	HasJoinManifest:  true,
	EtcdCertificates: "/etc/kubernetes/pki/etcd",
	Descriptions: map[string]string{
		configAttribute: "YAML documents, each with a `kind`, merged into kubeadm's configuration (v1beta4). Maps merge, lists are added to, and `null` removes. " +
			"Workers use only `JoinConfiguration`.",
		"image_repository":   "`" + defaultRegistry + "` for kubeadm",
		"package_repository": "`" + packagesURL + "` (kubeadm)",
		"bootstrap.ignore_preflight_errors": "The `ignorePreflightErrors` of the user data's kubeadm configuration. Unless they cover `NumCPU` and `Mem`, " +
			"the plan refuses to create or rebuild a kubeadm control plane with less than 2 cores or 1700 MiB.",
	},
}

// Summarize implements distro.Distribution.
func (Distribution) Summarize(config string) (summary distro.ConfigSummary) {
	type summarized struct {
		NodeRegistration struct {
			Taints                []distro.Taint `json:"taints"`
			IgnorePreflightErrors []string       `json:"ignorePreflightErrors"`
		} `json:"nodeRegistration"`
	}
	for _, d := range yamldoc.DecodeLeniently[summarized](config) {
		summary.Taints = append(summary.Taints, d.NodeRegistration.Taints...)
		summary.IgnoredPreflightErrors = append(summary.IgnoredPreflightErrors, d.NodeRegistration.IgnorePreflightErrors...)
	}
	return summary
}
