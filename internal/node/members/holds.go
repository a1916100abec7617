package members

import (
	"context"
	"errors"
	"slices"

	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/vm"
)

// HasAnyVM tells whether this Proxmox has one of these VMs, given by id and UUID, or else may have.
func (s *Service) HasAnyVM(ctx context.Context, uuids map[int]string) (own, unseen bool, err error) {
	for id, uuid := range uuids {
		if uuid == "" {
			unseen = true
			continue
		}
		switch _, err := vm.Find(ctx, s.inventory, vm.Identity{ID: id, UUID: uuid, Quiet: true}); {
		case err == nil:
			return true, false, nil
		case errors.Is(err, inventory.ErrUnreachable):
			unseen = true
		case !errors.Is(err, vm.ErrGone):
			return false, false, err
		}
	}
	return false, unseen || len(uuids) == 0, nil
}

// HasNodeVM is HoldsAny for a node. If its VM is gone, another VM here that is a Node of its cluster will
// do, which tells a VM that was deleted by hand from one in another Proxmox. That cluster has to be the
// state's own: stored tells that the state holds the kubeconfig, and otherwise it needs the VM's Node.
func (s *Service) HasNodeVM(ctx context.Context, n state.Node, client *kube.Client, stored bool) (own, unseen bool, err error) {
	if own, unseen, err = s.HasAnyVM(ctx, map[int]string{n.ID: n.UUID}); own || unseen || err != nil || client == nil {
		return own, unseen, err
	}
	nodes := s.kubernetesNodes(ctx, client)
	if !stored && !n.InKubernetes("").IsAmong(nodes) {
		return false, false, nil
	}
	found, _, err := s.List(ctx, n.Spec.ClusterRef())
	return slices.ContainsFunc(found, func(m Member) bool { return m.Node().IsAmong(nodes) }), false, err
}
