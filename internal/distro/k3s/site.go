package k3s

import (
	"errors"
	"maps"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/oidc"
	"terraform-provider-pve/internal/distro/registries"
	"terraform-provider-pve/internal/distro/yamldoc"
)

// dataFolder is where a guest keeps its distro.Files.
const dataFolder = "/etc/pve-k8s/"

// addRegistries adds k3s's registries.yaml, and the CAs that it names.
func (n *firstBoot) addRegistries(f distro.Files) {
	if len(n.Registries.Mirrors) == 0 {
		return
	}
	mirrors, configs := yamldoc.Document{}, yamldoc.Document{}
	for name, list := range n.Registries.Mirrors {
		if name == registries.Any && len(list) == 0 {
			continue // k3s would drop its CA.
		}
		endpoints := []string{}
		for _, mirror := range list {
			endpoints = append(endpoints, mirror.URL())
		}
		mirrors[name] = yamldoc.Document{"endpoint": endpoints}
	}
	for host, ca := range n.Registries.CAs {
		file := "registries/" + registries.Directory(host) + ".crt"
		f[file], configs[host] = ca, yamldoc.Document{"tls": yamldoc.Document{"ca_file": dataFolder + file}}
	}
	for host, login := range n.Registries.Logins {
		configs[host] = yamldoc.Merge(configs[host], yamldoc.Document{"auth": yamldoc.Document{"username": login.Username, "password": login.Password}})
	}
	f["registries.yaml"] = yamldoc.Encode(yamldoc.Document{"mirrors": mirrors, "configs": configs})
}

// addOIDC adds a file that is read after the user's, whose kube-apiserver-arg would otherwise replace it.
func (n *firstBoot) addOIDC(f distro.Files) {
	if n.OIDC == nil {
		return
	}
	const caFile = "oidc-ca.crt"
	var arguments []string
	for _, flag := range n.OIDC.Flags(dataFolder+caFile, n.ownAPIServerFlags()) {
		arguments = append(arguments, flag.Name+"="+flag.Value)
	}
	f["oidc.yaml"] = yamldoc.Encode(map[string][]string{"kube-apiserver-arg+": arguments})
	if n.OIDC.CACertificate != "" {
		f[caFile] = n.OIDC.CACertificate
	}
	environment := n.APIServerEnvironment()
	for _, name := range slices.Sorted(maps.Keys(environment)) {
		f["server.env"] += name + "=" + environment[name] + "\n"
	}
}

func (n *firstBoot) ownAPIServerFlags() (names []string) {
	for _, argument := range n.config.items("kube-apiserver-arg") {
		name, _ := splitArgument(argument)
		names = append(names, name)
	}
	return names
}

func (n *firstBoot) checkSite() error {
	var errs []error
	if n.OIDC != nil {
		errs = append(errs, oidc.CheckOwnFlags(configAttribute, n.ownAPIServerFlags()))
	}
	if len(n.Registries.Mirrors) > 0 {
		for _, key := range []string{"private-registry", "container-runtime-endpoint", "docker"} {
			if values := n.config.values(key); len(values) > 0 && values[0] != "false" {
				errs = append(errs, problem.At(configAttribute, "The configuration would undo registries", "With %s, k3s does not use what registries sets. Remove one of the two.", key))
			}
		}
	}
	return errors.Join(errs...)
}
