// Package firstboot renders the cloud-init data that makes a guest a Kubernetes node. One text
// serves a whole pool: the guest fills in what differs by node from its meta-data. It holds what all
// distributions share, and takes the rest from a distro.Installer.
package firstboot

import (
	"context"
	"errors"
	"slices"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro/routing"
)

// The revision leaves out a network that equals its default, so these never change.
const (
	DefaultPodCIDR     = "10.244.0.0/16"
	DefaultServiceCIDR = "10.96.0.0/12"
)

// Spec is what the user wrote. The zero value of a field means that it is unset.
type Spec struct {
	Distribution, Role, KubernetesVersion string
	// Secrets is an encoded pki.Bundle.
	Secrets string

	APIVIP, PodCIDR, ServiceCIDR       string
	Labels                             map[string]string
	Taints, NTP                        []string
	Schedulable, ExternalCloudProvider bool
	External                           *routing.Spec

	ImageRepository, PackageRepository, KubeVIPImage string
	UserData, VendorData                             string
	// Configs holds the text of each distribution's distro.Facts.ConfigAttribute, by that name.
	Configs map[string]string
}

// Rendered is what a node's cloud_init takes. A text is empty when there is none.
type Rendered struct {
	UserData, VendorData, Revision string
	// RevisionInputs is what Revision is made from, by argument.
	RevisionInputs map[string]string
	// CriticalSettings are those of distro.FirstBoot.
	CriticalSettings map[string]string
}

// Render returns the same text for the same spec. Warnings are left to Check.
func Render(spec Spec) (Rendered, error) {
	n, err := parse(context.Background(), spec, nil)
	if err != nil {
		return Rendered{}, err
	}
	out, err := n.render()
	if err != nil {
		return Rendered{}, err
	}
	inputs := n.revisionInputs()
	out.Revision, out.RevisionInputs = revision(inputs), byArgument(inputs)
	if n.boot != nil {
		out.CriticalSettings = n.boot.CriticalSettings()
	}
	return out, nil
}

// Check returns all that Render or the guest would refuse, as far as the known inputs tell. The
// unknown ones are unset in the spec.
func Check(ctx context.Context, spec Spec, unknown problem.Unknown) error {
	n, err := parse(ctx, spec, unknown)
	n.Unknown = slices.Concat(unknown, problem.Blamed(err))
	if !n.Unknown.Has("distribution") {
		_, renderErr := n.render()
		err = errors.Join(err, n.Unknown.DropProblems(renderErr))
	}
	return unknown.DropProblems(err)
}

func (n *node) render() (out Rendered, err error) {
	if n.isCustom() {
		out, err = n.renderCustom()
	} else {
		out.UserData, err = n.renderUserData()
	}
	return out, errors.Join(err, checkSize("user_data", out.UserData), checkSize("vendor_data", out.VendorData))
}

func checkSize(attribute, text string) error {
	if len(text) <= cloudinit.MaxFileSize {
		return nil
	}
	return problem.At(attribute, "The cloud-init data is too large",
		"Encoded and with the bootstrap added, it passes the 1 MiB that Proxmox takes. Keep it under 650 KiB: put large files in the template, or let the guest download them.")
}

// renderCustom adds the guest agent and any routing as vendor scripts, the one thing that no user data overrides.
func (n *node) renderCustom() (Rendered, error) {
	scripts := append(n.networkScripts("01-pve-k8s-external"), cloudinit.Script{Name: "00-pve-k8s-agent", Text: guestFile("agent.sh")})
	out := Rendered{UserData: n.spec.UserData, VendorData: n.spec.VendorData}
	switch {
	case cloudinit.IsTalosOrIgnition(n.vendorData), cloudinit.IsTalosOrIgnition(n.userData) && n.vendorData != nil:
		return out, problem.At("vendor_data", "The vendor data would have no effect",
			"Talos and Ignition read only user data. Put the whole configuration in user_data, and remove vendor_data.")
	case cloudinit.IsTalosOrIgnition(n.userData):
	case cloudinit.DisablesVendorData(n.userData):
		out.UserData = string(cloudinit.WithScripts(n.userData, scripts...))
	default:
		out.VendorData = string(cloudinit.WithScripts(n.vendorData, scripts...))
	}
	return out, nil
}
