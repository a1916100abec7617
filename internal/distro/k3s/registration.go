package k3s

import (
	"errors"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/distro"
)

// checkRegistration refuses the labels and taints of k3s_config with which the kubelet would not start.
func (n *firstBoot) checkRegistration() error {
	if slices.Contains(n.config.values("disable-agent"), "true") {
		return nil
	}
	var errs []error
	refuse := func(key, why string) {
		if why != "" {
			errs = append(errs, problem.At(configAttribute, "The kubelet would refuse to start", "%s %s.", key, why))
		}
	}
	for _, label := range n.config.values("node-label") {
		refuse("node-label", kube.InvalidLabelsReason(label))
	}
	// k3s adds these to ours, and the kubelet takes no taint twice.
	ours := n.AllTaints()
	if n.Unknown.Has("schedulable") {
		ours = n.Taints
	}
	refuse("node-taint", kube.InvalidTaintsReason(strings.Join(append(distro.TaintStrings(ours), n.config.values("node-taint")...), ",")))
	for _, argument := range n.config.items("kubelet-arg") {
		// A name that ends in + or - adds to what k3s gives the flag.
		name, value, _ := strings.Cut(argument, "=")
		refuse("kubelet-arg", kube.InvalidKubeletFlagReason(strings.Trim(name, "+-"), value))
	}
	return errors.Join(errs...)
}
