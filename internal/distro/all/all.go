// Package all is the one list of distributions.
package all

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/cluster/version"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/k3s"
	"terraform-provider-pve/internal/distro/kubeadm"
	"terraform-provider-pve/internal/distro/pki"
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

func NodeControllers() (controllers []distro.NodeController) {
	for _, d := range Distributions {
		controllers = append(controllers, d.Facts().NodeControllers...)
	}
	return controllers
}

// ParseBundle is pki.Parse for a bundle that must hold all the secrets of a known distribution.
func ParseBundle(text string) (pki.Bundle, error) {
	b, err := pki.Parse(text)
	if err != nil {
		return pki.Bundle{}, err
	}
	if installer := FindInstaller(b.Distribution); installer == nil || !installer.Secrets().Complete(b) {
		return pki.Bundle{}, pki.ErrDamaged
	}
	return b, nil
}

// FillBundle makes whichever secrets the bundle lacks. Its distribution must be one of the Installers.
func FillBundle(b pki.Bundle, now time.Time) (pki.Bundle, error) {
	return FindInstaller(b.Distribution).Secrets().Fill(b, now)
}

// VersionPattern matches a full version of any distribution.
var VersionPattern = version.Pattern(collect(func(f distro.Facts) string { return f.BuildLabel })...)

// CheckBuild refuses a version that names a build of another distribution than the given one.
func CheckBuild(attribute, distribution, text string) error {
	v, _ := version.Parse(text)
	if v.BuildLabel == "" || Find(distribution) == nil {
		return nil
	}
	for _, d := range Distributions {
		if builder := d.Facts(); builder.BuildLabel == v.BuildLabel && builder.Name != distribution {
			return problem.At(attribute, text+" is a version of "+builder.Title, "Remove the part from the plus sign on, or set distribution to %q.", builder.Name)
		}
	}
	return nil
}

// Names returns each distribution's value of `distribution`.
func Names[D distro.Distribution](distributions []D) (names []string) {
	for _, d := range distributions {
		names = append(names, d.Facts().Name)
	}
	return names
}

// collect returns what each distribution has to say, and leaves out those with nothing.
func collect(say func(distro.Facts) string) (texts []string) {
	for _, d := range Distributions {
		if text := say(d.Facts()); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// Titles names the distributions of which something is true.
func Titles(which func(distro.Facts) bool) (titles []string) {
	for _, d := range Distributions {
		if which(d.Facts()) {
			titles = append(titles, d.Facts().Title)
		}
	}
	return titles
}

// Join lists words as a sentence does: "a, b or c" with the conjunction "or".
func Join(words []string, conjunction string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	last := len(words) - 1
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}

// Code puts each word in backticks, for a description.
func Code(words []string) (quoted []string) {
	for _, word := range words {
		quoted = append(quoted, "`"+word+"`")
	}
	return quoted
}

// Descriptions returns what the distributions add to the description of an attribute.
func Descriptions(attribute string) []string {
	return collect(func(f distro.Facts) string { return f.Descriptions[attribute] })
}

// ControllerTitles names the distributions that take their control planes out of etcd themselves.
func ControllerTitles() (titles []string) {
	for _, c := range NodeControllers() {
		titles = append(titles, c.Title)
	}
	return titles
}

// EtcdCertificates lists the directories in which control planes keep etcd's certificates, each with its distribution.
func EtcdCertificates() (directories []string) {
	for _, d := range Distributions {
		if facts := d.Facts(); facts.EtcdCertificates != "" {
			directories = append(directories, facts.EtcdCertificates+" ("+facts.Title+")")
		}
	}
	return directories
}
