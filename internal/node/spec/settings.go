package spec

import (
	"cmp"

	"terraform-provider-pve/internal/pve/mark"
)

func (s Settings) FirstBootstrapRole() mark.BootstrapRole {
	if s.StartsInOrder() {
		return mark.NotSeeded
	}
	return ""
}

func (s Settings) MayInitialise() bool {
	return s.StartsInOrder() && s.Started && !s.Bootstrap.JoinOnly
}

// KeepingSizesOf fills in the sizes that are unset, and so stay as they are.
func (s Settings) KeepingSizesOf(before Settings) Settings {
	for _, attribute := range attributes {
		attribute.keep(&s.Attributes, before.Attributes)
	}
	s.DiskMiB, s.Storage = cmp.Or(s.DiskMiB, before.DiskMiB), cmp.Or(s.Storage, before.Storage)
	return s
}

// ResettingRemoved makes an attribute that was just removed from the configuration go back to its default.
func (s Settings) ResettingRemoved(before Settings) Settings {
	for _, attribute := range attributes {
		attribute.reset(&s.Attributes, before.Attributes)
	}
	if s.Description == nil && before.Description != nil {
		s.Description = new("")
	}
	return s
}

func (s Settings) ClusterRef() mark.Cluster { return mark.Cluster{s.Cluster, s.ClusterID} }

// UpdateMark returns a mark brought up to date with the spec.
func (s Node) UpdateMark(m mark.Node) mark.Node {
	m.Cluster, m.Name, m.Role, m.Group = s.Cluster, s.Name, s.Role, s.Group()
	m.ClusterID, m.OwnKubernetes, m.Stopped, m.NodeName = s.ClusterID, s.OwnKubernetes, !s.Started, s.NodeName
	m.GuestAddress = s.GuestAddress
	m.Firewall = m.Firewall || s.Firewall != nil
	return m
}

// StartsInOrder tells a control plane whose start the provider arranges.
func (s Settings) StartsInOrder() bool {
	return s.Role == mark.ControlPlane && s.Bootstrap.Distribution != ""
}
