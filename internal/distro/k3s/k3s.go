// Package k3s is the distribution k3s.
package k3s

import (
	"slices"
	"strings"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/yamldoc"
)

const (
	name              = "k3s"
	configAttribute   = "k3s_config"
	criticalAttribute = "k3s_critical_settings"
	releasesURL       = "https://github.com/k3s-io/k3s/releases/download"
)

type Distribution struct{}

var _ distro.Installer = Distribution{}

func (Distribution) Facts() distro.Facts { return facts }

var facts = distro.Facts{
	Name: name, Title: name, BuildLabel: name,
	ConfigAttribute: configAttribute, CriticalSettingsAttribute: criticalAttribute,
	BuiltInCNI:     true,
	DNSTolerations: []string{distro.ControlPlaneRole, "CriticalAddonsOnly"},
	// RKE2 runs k3s's controller under its own name. Its nodes come with distribution = "custom".
	NodeControllers:  []distro.NodeController{nodeController(name, name), nodeController("rke2", "RKE2")},
	EtcdCertificates: "/var/lib/rancher/k3s/server/tls/etcd",
	UpgradePrograms:  distro.ReadPrograms(guest, "k3s.sh", "in-place.sh"),
	ForgetLabels:     distro.ReadPrograms(guest, "forget-labels.sh"),
	Descriptions: map[string]string{
		configAttribute: "YAML with more keys for k3s's configuration file. `kubelet-arg`, `node-label`, `node-taint`, `tls-san` and `disable` are added to.",
		criticalAttribute: "The settings in which a k3s server must equal the others to join them, with k3s's defaults filled in. " +
			"The cluster module refuses an edit that changes one. Empty except for a k3s control plane.",
		"kubernetes_version":      "For k3s that means `+k3s1`, unless another build is named.",
		"external_cloud_provider": "On k3s it turns off the built-in one and ServiceLB, and a server cannot join others that differ in it.",
		"image_repository":        "`docker.io` for k3s, which takes a host without a path",
		"package_repository":      "`" + releasesURL + "` (k3s)",
		"kubernetes.server":       "the `127.0.0.1` that k3s writes",
	},
}

func nodeController(program, title string) distro.NodeController {
	prefix := "etcd." + program + ".cattle.io/"
	return distro.NodeController{
		Title: title, VersionMark: "+" + program, PasswordSuffix: ".node-password." + program,
		MemberAnnotation: prefix + "node-name", RemovedAnnotation: prefix + "removed-node-name", RemoveAnnotation: prefix + "remove",
	}
}

func (Distribution) Summarize(text string) distro.ConfigSummary {
	summary := distro.ConfigSummary{HasCNI: true}
	for _, c := range yamldoc.DecodeLeniently[config](text) {
		if slices.Contains(c.values("flannel-backend"), "none") {
			summary.HasCNI = false
		}
		for _, taint := range c.values("node-taint") {
			summary.Taints = append(summary.Taints, distro.ParseTaint(taint))
		}
		summary.NoteKubeletFlag("node-ip", strings.Join(c.values("node-ip"), ","))
		for _, argument := range c.items("kubelet-arg") {
			summary.NoteKubeletFlag(splitArgument(argument))
		}
	}
	return summary
}

// CheckControlPlaneSize accepts any size, as k3s does.
func (Distribution) CheckControlPlaneSize(int, int, []string) error { return nil }
