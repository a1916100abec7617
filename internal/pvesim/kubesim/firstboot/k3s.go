package firstboot

import (
	"fmt"
	"slices"
	"strings"
)

func (n *Node) readK3s(files map[string]string) {
	config := k3sConfig(files["node.yaml"], files["own.yaml"])
	for _, label := range config["node-label"] {
		n.setKubeletFlag("node-labels", label)
	}
	for _, taint := range config["node-taint"] {
		n.setKubeletFlag("register-with-taints", taint)
	}
	for _, flag := range config["kubelet-arg"] {
		name, value, _ := strings.Cut(strings.TrimLeft(flag, "-"), "=")
		n.setKubeletFlag(name, value)
	}
	n.OwnCNIOff = slices.Contains(config["flannel-backend"], "none")
	if n.K3sServer = files["role"] == "control-plane"; n.K3sServer {
		n.Labels[controlPlaneRole], n.Labels["node-role.kubernetes.io/etcd"] = "true", "true"
	}
}

// k3sConfig merges drop-in files: a key replaces its earlier value, or adds to it if it ends in +.
func k3sConfig(files ...string) map[string][]string {
	config := map[string][]string{}
	for _, file := range files {
		for _, document := range documents[map[string]any]([]byte(file)) {
			for key, value := range document {
				name, adds := strings.CutSuffix(key, "+")
				if !adds {
					config[name] = nil
				}
				items, isList := value.([]any)
				if !isList {
					items = []any{value}
				}
				for _, item := range items {
					config[name] = append(config[name], fmt.Sprint(item))
				}
			}
		}
	}
	return config
}
