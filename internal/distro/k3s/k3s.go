// Package k3s is the distribution k3s.
package k3s

import (
	"fmt"
	"slices"
	"strings"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/yamldoc"
)

const (
	name            = "k3s"
	configAttribute = "k3s_config"
)

// Distribution is k3s.
type Distribution struct{}

var _ distro.Installer = Distribution{}

// Facts implements distro.Distribution.
func (Distribution) Facts() distro.Facts { return facts }

var facts = distro.Facts{
	Name: name, Title: name, ConfigAttribute: configAttribute, BuildLabel: name,
	BuiltInCNI:     true,
	DNSTolerations: []string{distro.ControlPlaneRole, "CriticalAddonsOnly"},
	// RKE2 runs k3s's controller under its own name. Its nodes come with distribution = "custom".
	NodeControllers:  []distro.NodeController{nodeController(name, name), nodeController("rke2", "RKE2")},
	EtcdCertificates: "/var/lib/rancher/k3s/server/tls/etcd",
	Descriptions: map[string]string{
		"kubernetes.server": "the `127.0.0.1` that k3s writes",
	},
}

func nodeController(program, title string) distro.NodeController {
	prefix := "etcd." + program + ".cattle.io/"
	return distro.NodeController{
		Title: title, VersionMark: "+" + program, PasswordSuffix: ".node-password." + program,
		MemberAnnotation: prefix + "node-name", RemovedAnnotation: prefix + "removed-node-name", RemoveAnnotation: prefix + "remove",
	}
}

// Summarize implements distro.Distribution.
func (Distribution) Summarize(text string) distro.ConfigSummary {
	summary := distro.ConfigSummary{HasCNI: true}
	for _, c := range yamldoc.DecodeLeniently[config](text) {
		if slices.Contains(c.values("flannel-backend"), "none") {
			summary.HasCNI = false
		}
		for _, taint := range c.values("node-taint") {
			summary.Taints = append(summary.Taints, distro.ParseTaint(taint))
		}
	}
	return summary
}

// CheckControlPlaneSize accepts any size, as k3s does.
func (Distribution) CheckControlPlaneSize(int, int, []string) error { return nil }

// config is the user's part of k3s's configuration file.
type config map[string]any

// items returns what a key holds, with or without a +: one value, or a list's items.
func (c config) items(key string) (texts []string) {
	for _, value := range []any{c[key], c[key+"+"]} {
		items, isList := value.([]any)
		if !isList && value != nil {
			items = []any{value}
		}
		for _, item := range items {
			if item != nil {
				texts = append(texts, strings.TrimSpace(fmt.Sprint(item)))
			}
		}
	}
	return texts
}

// values splits each item at its commas, as k3s does.
func (c config) values(key string) (values []string) {
	for _, item := range c.items(key) {
		for part := range strings.SplitSeq(item, ",") {
			values = append(values, strings.TrimSpace(part))
		}
	}
	return values
}
