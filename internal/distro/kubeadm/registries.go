package kubeadm

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/registries"
	"terraform-provider-pve/internal/distro/yamldoc"
)

// registryFiles are containerd's certs.d, and the logins. Those cannot go into a hosts.toml,
// whose headers would not answer a registry that hands out tokens.
func registryFiles(c registries.Config) distro.Files {
	f := distro.Files{}
	for host, ca := range c.CAs {
		folder := "certs.d/" + registries.Directory(host)
		f[folder+"/ca.crt"], f[folder+"/hosts.toml"] = ca, hostsFile(c, host)
	}
	for name := range c.Mirrors {
		f["certs.d/"+registries.Directory(name)+"/hosts.toml"] = hostsFile(c, name)
	}
	for _, host := range slices.Sorted(maps.Keys(c.Logins)) {
		// JSON's strings are TOML's too. The guest knows which plugin its configuration's version has.
		f["registry-logins.toml"] += fmt.Sprintf("[plugins.\"{{plugin}}\".registry.configs.%q.auth]\n  username = %s\n  password = %s\n",
			host, yamldoc.JSON(c.Logins[host].Username), yamldoc.JSON(c.Logins[host].Password))
	}
	return f
}

// hostsFile names no server, which is then the registry itself.
func hostsFile(c registries.Config, name string) string {
	var text strings.Builder
	trust := func(host string) {
		if c.CAs[host] != "" {
			fmt.Fprintf(&text, "ca = \"/etc/containerd/certs.d/%s/ca.crt\"\n", registries.Directory(host))
		}
	}
	text.WriteString("# Written by pve-k8s.\n")
	trust(registries.Host(name))
	if len(c.Mirrors[name]) == 0 {
		text.WriteString("\n[host]\n") // Early releases of containerd 1.7 ignore a file without this table.
	}
	for _, mirror := range c.Mirrors[name] {
		fmt.Fprintf(&text, "\n[host.%q]\ncapabilities = [\"pull\", \"resolve\"]\noverride_path = true\n", mirror.URL())
		if mirror.Scheme == "https" {
			trust(mirror.Host)
		}
	}
	return text.String()
}
