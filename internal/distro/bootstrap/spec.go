// Package bootstrap renders the cloud-init data that makes a guest a Kubernetes node. One text
// serves a whole pool: the guest fills in what differs by node from its meta-data.
package bootstrap

import (
	"context"
	"errors"

	"terraform-provider-pve/internal/base/cloudinit"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro/routing"
)

// Distributions and roles, as users write them.
const (
	Kubeadm = "kubeadm"
	K3s     = "k3s"
	Custom  = "custom"

	ControlPlane = "control-plane"
	Worker       = "worker"
	// Image installs and configures, holds no secret and joins nothing.
	Image = "image"
)

// Defaults. Revision leaves out a network that equals its default, so those two never change.
const (
	DefaultPodCIDR      = "10.244.0.0/16"
	DefaultServiceCIDR  = "10.96.0.0/12"
	DefaultKubeVIPImage = "ghcr.io/kube-vip/kube-vip:v1.2.3"
)

// Spec is what the user wrote. The zero value of a field means that it is unset.
type Spec struct {
	Distribution, Role, KubernetesVersion string
	// Secrets is an encoded secrets.Bundle.
	Secrets string

	APIVIP, PodCIDR, ServiceCIDR       string
	Labels                             map[string]string
	Taints, NTP                        []string
	Schedulable, ExternalCloudProvider bool
	External                           *routing.Spec

	ImageRepository, PackageRepository, KubeVIPImage string
	KubeadmConfig, K3sConfig                         string
	UserData, VendorData                             string
}

// Rendered is what a node's cloud_init takes. A text is empty when there is none.
type Rendered struct {
	UserData, VendorData, Revision string
	// RevisionInputs is what Revision is made from, by argument.
	RevisionInputs map[string]string
	// K3sCritical holds what all of a cluster's k3s servers must agree on. It is nil for other nodes.
	K3sCritical map[string]string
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
	meaning := n.meaning()
	out.Revision, out.RevisionInputs, out.K3sCritical = revision(meaning), revisionInputs(meaning), n.k3sCritical()
	return out, nil
}

func (n *node) render() (out Rendered, err error) {
	if n.Distribution == Custom {
		out, err = n.custom()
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

// custom adds the guest agent and any routing as vendor scripts, the one thing that no user data overrides.
func (n *node) custom() (Rendered, error) {
	scripts := append(n.networkScripts("01-pve-k8s-external"), cloudinit.Script{Name: "00-pve-k8s-agent", Text: guestFile("agent.sh")})
	out := Rendered{UserData: n.UserData, VendorData: n.VendorData}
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
