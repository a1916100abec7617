// Package kubeadm is the distribution kubeadm.
package kubeadm

import (
	"errors"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/yamldoc"
)

const (
	name            = "kubeadm"
	configAttribute = "kubeadm_config"
	packagesURL     = "https://pkgs.k8s.io"
	defaultRegistry = "registry.k8s.io"
)

type Distribution struct{}

var _ distro.Installer = Distribution{}

func (Distribution) Facts() distro.Facts { return facts }

var facts = distro.Facts{
	Name: name, Title: name, ConfigAttribute: configAttribute,
	DNSTolerations:   []string{distro.ControlPlaneRole, "CriticalAddonsOnly"},
	EtcdCertificates: "/etc/kubernetes/pki/etcd",
	UpgradePrograms: distro.ReadPrograms(guest,
		"kubeadm-attempt.sh", "kubeadm-repository.sh", "in-place-packages.sh", "in-place-control-plane.sh", "in-place.sh"),
	ExcludesFromLoadBalancers: true,
	Descriptions: map[string]string{
		configAttribute: "YAML documents, each with a `kind`, merged into kubeadm's configuration (v1beta4). Maps merge, lists are added to, and `null` removes. " +
			"Workers use only `JoinConfiguration`.",
		"image_repository":   "`" + defaultRegistry + "` for kubeadm",
		"package_repository": "`" + packagesURL + "` (kubeadm)",
		"bootstrap.ignore_preflight_errors": "The `ignorePreflightErrors` of the user data's kubeadm configuration. Unless they cover `NumCPU` and `Mem`, " +
			"the plan refuses to create or rebuild a kubeadm control plane with less than 2 cores or 1700 MiB.",
	},
}

func (Distribution) Summarize(config string) (summary distro.ConfigSummary) {
	type summarized struct {
		Kind             string `json:"kind"`
		NodeRegistration struct {
			KubeletExtraArgs      []struct{ Name, Value string } `json:"kubeletExtraArgs"`
			Taints                []distro.Taint                 `json:"taints"`
			IgnorePreflightErrors []string                       `json:"ignorePreflightErrors"`
		} `json:"nodeRegistration"`
	}
	for _, d := range yamldoc.DecodeLeniently[summarized](config) {
		summary.Taints = append(summary.Taints, d.NodeRegistration.Taints...)
		summary.IgnoredPreflightErrors = append(summary.IgnoredPreflightErrors, d.NodeRegistration.IgnorePreflightErrors...)
		if d.Kind != "JoinConfiguration" { // Only one node reads the other.
			continue
		}
		for _, flag := range d.NodeRegistration.KubeletExtraArgs {
			summary.NoteKubeletFlag(flag.Name, flag.Value)
		}
	}
	return summary
}

// What kubeadm's preflight checks ask of a control plane.
const (
	fewestCores    = 2
	leastMemoryMiB = 1700
)

// CheckControlPlaneSize skips the preflight checks that the configuration turns into warnings.
func (Distribution) CheckControlPlaneSize(cores, memoryMiB int, ignored []string) error {
	checks := func(name string) bool {
		return !slices.ContainsFunc(ignored, func(check string) bool { return strings.EqualFold(check, name) || strings.EqualFold(check, "all") })
	}
	var errs []error
	if cores > 0 && cores < fewestCores && checks("NumCPU") {
		errs = append(errs, problem.At("cores", "A kubeadm control plane has too few cores",
			"kubeadm would not start it with %d. Set the control plane's cores to %d or more, or use another distribution.", cores, fewestCores))
	}
	if memoryMiB > 0 && memoryMiB < leastMemoryMiB && checks("Mem") {
		errs = append(errs, problem.At("memory_mib", "A kubeadm control plane has too little memory",
			"kubeadm needs %d MiB beside what the kernel keeps, and would not start it with %d. Set the control plane's memory_mib to 2048 or more, or use another distribution.", leastMemoryMiB, memoryMiB))
	}
	return errors.Join(errs...)
}
