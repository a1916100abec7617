package bootstrap

import (
	"errors"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
)

// checkK3sRegistration refuses the labels and taints of k3s_config with which the kubelet would not start.
func (n *node) checkK3sRegistration() error {
	if slices.Contains(n.k3sValues("disable-agent"), "true") {
		return nil
	}
	var errs []error
	refuse := func(key, why string) {
		if why != "" {
			errs = append(errs, problem.At("k3s_config", "The kubelet would refuse to start", "%s %s.", key, why))
		}
	}
	for _, label := range n.k3sValues("node-label") {
		refuse("node-label", kube.InvalidLabelsReason(label))
	}
	// k3s adds these to ours, and the kubelet takes no taint twice.
	ours := n.allTaints()
	if n.unknown.Has("schedulable") {
		ours = n.taints
	}
	refuse("node-taint", kube.InvalidTaintsReason(strings.Join(append(taintList(ours), n.k3sValues("node-taint")...), ",")))
	for _, argument := range n.k3sItems("kubelet-arg") {
		// A name that ends in + or - adds to what k3s gives the flag.
		name, value, _ := strings.Cut(argument, "=")
		refuse("kubelet-arg", kube.InvalidKubeletFlagReason(strings.Trim(name, "+-"), value))
	}
	return errors.Join(errs...)
}
