package firstboot

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/distro"
)

func (n *node) parseLabels() error {
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(n.spec.Labels)) {
		n.Labels = append(n.Labels, key+"="+n.spec.Labels[key])
		attribute := fmt.Sprintf("labels[%q]", key)
		if faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(n.spec.Labels[key])...); len(faults) > 0 {
			errs = append(errs, problem.At(attribute, "The label is not valid", "Kubernetes says: %s.", faults[0]))
		} else if !kube.NodeMayLabel(key) {
			errs = append(errs, problem.At(attribute, "A node may not give itself this label",
				"The kubelet would refuse to start. Use a key of your own or one under node.kubernetes.io/, or set it with `kubectl label` once the node has joined."))
		}
	}
	return errors.Join(errs...)
}

func (n *node) parseTaints() error {
	var errs []error
	for i, text := range n.spec.Taints {
		t := distro.ParseTaint(strings.TrimSpace(text))
		attribute := fmt.Sprintf("taints[%d]", i)
		switch {
		case !kube.IsTaint(t.Key, t.Value, t.Effect):
			errs = append(errs, problem.At(attribute, "The taint is not valid", "Write %s.", kube.TaintForm))
		case slices.Contains(n.Taints, t):
		case slices.ContainsFunc(n.Taints, t.Collides):
			errs = append(errs, problem.At(attribute, "Two taints share a key and an effect", "Kubernetes would refuse the node. Keep one %s:%s.", t.Key, t.Effect))
		default:
			n.Taints = append(n.Taints, t)
		}
	}
	slices.SortFunc(n.Taints, func(a, b distro.Taint) int { return strings.Compare(a.String(), b.String()) })
	return errors.Join(errs...)
}
