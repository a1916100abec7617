package distribution

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// talosDocument has the fields of the v1alpha1 document, which has no kind, and of the KubeletConfig
// and KubeNodeConfig documents into which Talos 1.14 moves some of them.
type talosDocument struct {
	Kind    string
	Machine struct {
		Type    string
		Kubelet struct {
			Image       string
			ExtraConfig talosKubelet
		}
		NodeLabels, NodeTaints map[string]string
	}
	Cluster struct {
		Network                        struct{ CNI struct{ Name string } }
		ExternalCloudProvider          struct{ Enabled bool }
		AllowSchedulingOnControlPlanes bool
	}

	Image          string
	Config         talosKubelet
	Labels, Taints map[string]string
}

type talosKubelet struct {
	ProviderID         string
	RegisterWithTaints []corev1.Taint
}

func (n *Node) readTalos(userData []byte) {
	byKind := map[string]talosDocument{}
	for _, document := range documents[talosDocument](userData) {
		if document.Kind != "" || document.Machine.Type != "" {
			byKind[document.Kind] = document
		}
	}
	legacy, isTalos := byKind[""]
	if !isTalos {
		return
	}
	machine, cluster := legacy.Machine, legacy.Cluster
	n.setTalosKubelet(machine.Kubelet.Image, machine.Kubelet.ExtraConfig)
	n.setTalosKubelet(byKind["KubeletConfig"].Image, byKind["KubeletConfig"].Config)
	n.setTalosNode(machine.NodeLabels, machine.NodeTaints)
	node, moved := byKind["KubeNodeConfig"]
	n.setTalosNode(node.Labels, node.Taints)
	if !moved && machine.Type != "worker" {
		n.Labels[controlPlaneRole] = ""
		if !cluster.AllowSchedulingOnControlPlanes {
			n.addTaints(corev1.Taint{Key: controlPlaneRole, Effect: corev1.TaintEffectNoSchedule})
		}
	}
	n.ExternalCloudProvider = cluster.ExternalCloudProvider.Enabled
	_, movedNetwork := byKind["KubeNetworkConfig"]
	_, flannel := byKind["KubeFlannelCNIConfig"]
	flannelLeftOut := movedNetwork && !flannel && machine.Type != "worker"
	n.OwnCNIOff = cluster.Network.CNI.Name == "none" || flannelLeftOut
}

func (n *Node) setTalosKubelet(image string, config talosKubelet) {
	image, _, _ = strings.Cut(image, "@")
	if i := strings.LastIndex(image, ":v"); i >= 0 {
		n.setVersion(image[i+1:])
	}
	if config.ProviderID != "" {
		n.ProviderID = config.ProviderID
	}
	n.addTaints(config.RegisterWithTaints...)
}

// setTalosNode takes each taint as value:Effect, or as the effect alone.
func (n *Node) setTalosNode(labels, taints map[string]string) {
	maps.Copy(n.Labels, labels)
	for _, key := range slices.Sorted(maps.Keys(taints)) {
		value, effect, hasValue := strings.Cut(taints[key], ":")
		if !hasValue {
			value, effect = "", value
		}
		n.addTaints(corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
	}
}
