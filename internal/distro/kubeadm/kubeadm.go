// Package kubeadm is the distribution kubeadm.
package kubeadm

import (
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/yamldoc"
)

const (
	name            = "kubeadm"
	configAttribute = "kubeadm_config"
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
		"bootstrap.ignore_preflight_errors": "The `ignorePreflightErrors` of the user data's kubeadm configuration. Unless they cover `NumCPU` and `Mem`, " +
			"the plan refuses to create or rebuild a kubeadm control plane with less than 2 cores or 1700 MiB.",
	},
}

// Summarize implements distro.Distribution.
func (Distribution) Summarize(config string) (summary distro.ConfigSummary) {
	type document struct {
		NodeRegistration struct {
			Taints                []distro.Taint `json:"taints"`
			IgnorePreflightErrors []string       `json:"ignorePreflightErrors"`
		} `json:"nodeRegistration"`
	}
	for _, d := range yamldoc.DecodeLeniently[document](config) {
		summary.Taints = append(summary.Taints, d.NodeRegistration.Taints...)
		summary.IgnoredPreflightErrors = append(summary.IgnoredPreflightErrors, d.NodeRegistration.IgnorePreflightErrors...)
	}
	return summary
}
