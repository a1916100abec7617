package bootstrap

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
)

func (n *node) checkLabels() error {
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		attribute := fmt.Sprintf("labels[%q]", key)
		if faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(n.Labels[key])...); len(faults) > 0 {
			errs = append(errs, problem.At(attribute, "The label is not valid", "Kubernetes says: %s.", faults[0]))
		} else if !kube.NodeMayLabel(key) {
			errs = append(errs, problem.At(attribute, "A node may not give itself this label",
				"The kubelet would refuse to start. Use a key of your own or one under node.kubernetes.io/, or set it with `kubectl label` once the node has joined."))
		}
	}
	return errors.Join(errs...)
}

func (n *node) labelList() []string {
	var list []string
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		list = append(list, key+"="+n.Labels[key])
	}
	return list
}

type taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

func (t taint) String() string {
	return strings.TrimSuffix(t.Key+"="+t.Value, "=") + ":" + t.Effect
}

func (t taint) collides(other taint) bool { return t.Key == other.Key && t.Effect == other.Effect }

func (n *node) parseTaints() error {
	var errs []error
	for i, text := range n.Taints {
		var t taint
		text, t.Effect, _ = strings.Cut(strings.TrimSpace(text), ":")
		t.Key, t.Value, _ = strings.Cut(text, "=")
		attribute := fmt.Sprintf("taints[%d]", i)
		switch {
		case !kube.IsTaint(t.Key, t.Value, t.Effect):
			errs = append(errs, problem.At(attribute, "The taint is not valid", "Write %s.", kube.TaintForm))
		case slices.Contains(n.taints, t):
		case slices.ContainsFunc(n.taints, t.collides):
			errs = append(errs, problem.At(attribute, "Two taints share a key and an effect", "Kubernetes would refuse the node. Keep one %s:%s.", t.Key, t.Effect))
		default:
			n.taints = append(n.taints, t)
		}
	}
	slices.SortFunc(n.taints, func(a, b taint) int { return strings.Compare(a.String(), b.String()) })
	return errors.Join(errs...)
}

// allTaints is never nil, since kubeadm takes no list to mean its own default.
func (n *node) allTaints() []taint {
	all := append([]taint{}, n.taints...)
	keepOff := taint{Key: "node-role.kubernetes.io/control-plane", Effect: "NoSchedule"}
	if n.Role == ControlPlane && !n.Schedulable && !slices.ContainsFunc(all, keepOff.collides) {
		all = append(all, keepOff)
	}
	return all
}

func taintList(taints []taint) []string {
	var list []string
	for _, t := range taints {
		list = append(list, t.String())
	}
	return list
}
