package node

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/mark"
	"terraform-provider-pve/internal/pve/vm"
)

// checkAddressConflicts checks that no other node has the new one's addresses, unless the new one stays off.
func (c *creation) checkAddressConflicts(ctx context.Context) error {
	if !c.spec.Started {
		return nil
	}
	return checkClaimsFree(ctx, c.service.Inventory, c.spec, c.spec.InheritingFrom(c.target.Template.Settings).Claims(), func(inventory.Guest) bool { return false })
}

// checkAddressConflicts checks the addresses before a stopped VM is started, guest_address changes or one is added. Two VMs may
// share an address while one stays off.
func (u update) checkAddressConflicts(ctx context.Context) error {
	adds := len(spec.AddedClaims(u.appliedNICs, u.node.Spec.Networks)) > 0
	if !u.node.Spec.Started || u.before.Started && !u.node.Spec.MovesGuestFrom(u.before) && !adds {
		return nil
	}
	desired := u.node.Spec.InheritingFrom(u.machine.Config.Next)
	desired.Cluster = "" // So that no stopped VM counts, not even one of its own cluster.
	return checkClaimsFree(ctx, u.service.Inventory, desired, desired.Claims(), func(guest inventory.Guest) bool { return guest.ID == u.node.ID })
}

// checkClaimsFree fails if another node has one of the addresses or MACs. It repeats the plan's check against
// Proxmox, since a plan with -target, or of another state, does not see the other VM. A VM that is off counts only
// within the node's own cluster.
func checkClaimsFree(ctx context.Context, inv *inventory.Inventory, node spec.Node, claims []spec.Claim, exempt func(inventory.Guest) bool) error {
	// Proxmox itself refuses an id that is taken.
	if claims = slices.DeleteFunc(slices.Clone(claims), func(c spec.Claim) bool { return c.Kind == spec.IDClaim }); len(claims) == 0 {
		return nil
	}
	listing, guests, err := inv.GuestsSince(ctx, time.Time{})
	if err != nil {
		return err
	}
	for _, guest := range guests {
		// A VM with this node's name is its leftover, or is refused by findLeftover.
		if guest.Mark == nil || exempt(guest) || guest.IsMarkedAs(node.Cluster, node.Name) {
			continue
		}
		settings, err := inv.Config(ctx, listing.Guests[guest.ID])
		if err != nil && !inventory.IsUnreadable(err) {
			return err
		}
		held := heldClaims(settings, guest.Mark, claims)
		if i := slices.IndexFunc(claims, func(c spec.Claim) bool { return slices.ContainsFunc(held, c.Same) }); i >= 0 {
			if err := refuseHolder(ctx, inv, node, claims[i], guest); err != nil {
				return err
			}
		}
	}
	return nil
}

// heldClaims returns the addresses and MACs of a VM. It may leave out those that are not wanted.
func heldClaims(settings proxmox.Settings, mk *mark.Node, wanted []spec.Claim) []spec.Claim {
	if !mentionsAny(settings, wanted) {
		return nil
	}
	held := spec.Node{Settings: spec.Settings{GuestAddress: mk.GuestAddress}}
	held.Networks = lists.Map(settings.NICs(), spec.FoundNetwork)
	return held.Claims()
}

// mentionsAny is a cheap test that saves each create from parsing every VM's NICs.
func mentionsAny(settings proxmox.Settings, claims []spec.Claim) bool {
	for _, value := range settings {
		if slices.ContainsFunc(claims, func(c spec.Claim) bool { return strings.Contains(value, c.Value) }) {
			return true
		}
	}
	return false
}

func refuseHolder(ctx context.Context, inv *inventory.Inventory, node spec.Node, claim spec.Claim, holder inventory.Guest) error {
	m, err := vm.Find(ctx, inv, vm.Identity{ID: holder.ID, Claim: holder.Mark.Claim, Quiet: true})
	running := true // Assumed if its host does not answer.
	if err == nil {
		running, err = m.Running(ctx)
	}
	switch {
	case err != nil && !errors.Is(err, inventory.ErrUnreachable):
		return vm.IgnoreGone(err)
	case !running && !node.ClusterRef().Includes(holder.Mark) && err == nil:
		return nil
	}
	return problem.At(claim.Attribute, "The "+claim.Kind+" "+claim.Value+" is still in use",
		"%s would get it while %s (VM %d, cluster %s) has it, so it was left as it is. Give it another, or first remove %[2]s or move that to a free one, and apply again.",
		node.Name, holder.Mark.Name, holder.ID, holder.Mark.Cluster)
}
