package members

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/vm"
)

// HasAnyVM tells whether this Proxmox has one of these VMs, given by id and UUID, or else may have.
func (s *Service) HasAnyVM(ctx context.Context, uuids map[int]string) (own, maybe bool, err error) {
	for id, uuid := range uuids {
		if uuid == "" {
			maybe = true
			continue
		}
		switch _, err := vm.Find(ctx, s.inventory, vm.Identity{ID: id, UUID: uuid, Quiet: true}); {
		case err == nil:
			return true, false, nil
		case errors.Is(err, inventory.ErrUnreachable):
			maybe = true
		case !errors.Is(err, vm.ErrGone):
			return false, false, err
		}
	}
	return false, maybe || len(uuids) == 0, nil
}

// HasNodeVM is HoldsAny for a node. If its VM is gone, another VM here that is a Node of its cluster will
// do, which tells a VM that was deleted by hand from one in another Proxmox. That cluster has to be the
// state's own: stored tells that the state holds the kubeconfig, and otherwise it needs the VM's Node.
func (s *Service) HasNodeVM(ctx context.Context, n state.Node, client *kube.Client, stored bool) (own, maybe bool, err error) {
	if own, maybe, err = s.HasAnyVM(ctx, map[int]string{n.ID: n.UUID}); own || maybe || err != nil || client == nil {
		return own, maybe, err
	}
	nodes := s.kubernetesNodes(ctx, client)
	if !stored && !n.InKubernetes("").IsAmong(nodes) {
		return false, false, nil
	}
	found, _, err := s.List(ctx, n.Spec.ClusterRef())
	return slices.ContainsFunc(found, func(m Member) bool { return m.Node().IsAmong(nodes) }), false, err
}

// Existing describes the VMs that an earlier run finished for a cluster of this name: those with one
// of the node names, or all if there are none. A VM on a host that is down goes by its name alone.
func (s *Service) Existing(ctx context.Context, cluster string, names []string) ([]string, error) {
	guests, err := s.inventory.CurrentGuests(ctx)
	if err != nil {
		return nil, err
	}
	listing, err := s.inventory.Listing(ctx)
	var found []string
	for _, guest := range guests {
		switch {
		case err != nil:
		case guest.Mark != nil && guest.Mark.Cluster == cluster && !guest.Mark.Unfinished && (len(names) == 0 || slices.Contains(names, guest.Mark.Name)):
			found = append(found, fmt.Sprintf("%s (VM %d)", guest.Mark.Name, guest.ID))
		case guest.HostDown && slices.Contains(names, listing.Guests[guest.ID].Name) && !drain.RemovalForced(listing.Guests[guest.ID].Name):
			found = append(found, fmt.Sprintf("%s (VM %d, whose host is down)", listing.Guests[guest.ID].Name, guest.ID))
		}
	}
	return found, err
}
