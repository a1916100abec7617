// Package all is the one list of distributions.
package all

import (
	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/k3s"
	"terraform-provider-pve/internal/distro/kubeadm"
	"terraform-provider-pve/internal/distro/talos"
)

// Distributions are in the order in which messages and descriptions list them.
var Distributions = []distro.Distribution{
	kubeadm.Distribution{},
	k3s.Distribution{},
	talos.Distribution{},
}

// Find returns nil for a name that is not in the list, such as distro.Custom.
func Find(name string) distro.Distribution {
	for _, d := range Distributions {
		if d.Facts().Name == name {
			return d
		}
	}
	return nil
}

// FindInstaller returns nil unless the provider installs that distribution itself.
func FindInstaller(name string) distro.Installer {
	installer, _ := Find(name).(distro.Installer)
	return installer
}

// Installers are the distributions that the provider installs itself.
func Installers() (installers []distro.Installer) {
	for _, d := range Distributions {
		if installer, ok := d.(distro.Installer); ok {
			installers = append(installers, installer)
		}
	}
	return installers
}

// ControllerOf returns the controller of the Node's distribution. It is nil if that has none, or if the Node is nil.
func ControllerOf(node *corev1.Node) *distro.NodeController {
	for _, c := range NodeControllers() {
		if c.Manages(node) {
			return &c
		}
	}
	return nil
}

// NodeControllers are those of every distribution.
func NodeControllers() (controllers []distro.NodeController) {
	for _, d := range Distributions {
		controllers = append(controllers, d.Facts().NodeControllers...)
	}
	return controllers
}
