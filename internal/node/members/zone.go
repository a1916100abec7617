package members

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/node/state"
)

var zoneLabels = []string{corev1.LabelTopologyZone, "topology.proxmox.sinextra.dev/zone"}

// WarnOfStaleZone reports a Node whose zone is a host that its VM has left. A zone that is no
// host's name, such as a rack's or an HA group's, is somebody's choice.
func (s *Service) WarnOfStaleZone(ctx context.Context, n *state.Node, region string, client *kube.Client) {
	listing, err := s.inventory.Listing(ctx)
	if client == nil || err != nil {
		return
	}
	nodes, ours := s.kubernetesNodes(ctx, client), n.InKubernetes(region)
	i := slices.IndexFunc(nodes, func(found corev1.Node) bool { return ours.Is(&found) })
	if i < 0 {
		return
	}
	var stale string
	var fixes []string
	for _, label := range zoneLabels {
		if zone, isHost := listing.Host(nodes[i].Labels[label]); isHost && zone.Name != n.Host {
			stale, fixes = zone.Name, append(fixes, label+"="+n.Host)
		}
	}
	if stale != "" {
		problem.Warn(ctx, problem.At("host", "The zone of Node "+nodes[i].Name+" is no longer its host",
			"Its label says %s, and VM %d is on %s. Pods are spread, and volumes on local storage placed, by the label. Migrate the VM back, or run:\n\n"+
				"  kubectl label node %s --overwrite %s", stale, n.ID, n.Host, nodes[i].Name, strings.Join(fixes, " ")))
	}
}
