package kubeadm

import (
	"maps"
	"slices"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/distro/oidc"
)

// oidcCAFile is below /etc/kubernetes, in the folder that the API server's pod mounts.
const oidcCAFile = "pki/oidc-ca.crt"

// apiServer is part of the ClusterConfiguration, from which every join and every upgrade writes the pod.
func (n *firstBoot) apiServer(c distro.Cluster) document {
	server := document{"certSANs": c.APINames}
	if n.OIDC != nil {
		server["extraArgs"] = n.OIDC.Flags("/etc/kubernetes/"+oidcCAFile, n.ownAPIServerFlags())
	}
	var variables []document
	environment := n.APIServerEnvironment()
	for _, name := range slices.Sorted(maps.Keys(environment)) {
		variables = append(variables, document{"name": name, "value": environment[name]})
	}
	if variables != nil {
		server["extraEnvs"] = variables
	}
	return server
}

func (n *firstBoot) ownAPIServerFlags() (names []string) {
	server, _ := n.patches["ClusterConfiguration"]["apiServer"].(document)
	for _, item := range listOf(server["extraArgs"]) {
		argument, _ := item.(document)
		name, _ := argument["name"].(string)
		names = append(names, name)
	}
	return names
}

func (n *firstBoot) checkOIDC() error {
	if n.OIDC == nil {
		return nil
	}
	removes := func(patch document, key string) bool {
		value, given := patch[key]
		return given && value == nil
	}
	cluster := n.patches["ClusterConfiguration"]
	if server, _ := cluster["apiServer"].(document); removes(cluster, "apiServer") || removes(server, "extraArgs") {
		return problem.At(configAttribute, "The configuration would undo oidc", "An empty apiServer or apiServer.extraArgs removes the API server's flags. Take that key out.")
	}
	return oidc.CheckOwnFlags(configAttribute, n.ownAPIServerFlags())
}
