package sdn

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// attachedGuest is a guest that is, or may be, attached to a network.
type attachedGuest struct {
	text, host string
	// managed guests are this provider's, and so likely to go in the same run.
	managed bool
}

// attachedGuests is needed because Proxmox deletes a VNet even while running guests use it.
func (v Service) attachedGuests(ctx context.Context, n Network) (guests []attachedGuest, err error) {
	listing, err := v.API.Listing(ctx)
	if err != nil {
		return nil, err
	}
	for _, guest := range listing.GuestsByID() {
		text := strings.TrimSpace(fmt.Sprintf("%d %s", guest.ID, guest.Name)) + " on " + guest.Host
		var bridges []string
		var description string
		var err error
		if listing.Online(guest.Host) {
			bridges, description, err = v.API.SDNBridgesOf(ctx, guest)
		}
		if !listing.Online(guest.Host) || proxmox.IsHostDown(err) {
			if slices.Contains(n.Hosts, guest.Host) {
				guests = append(guests, attachedGuest{host: guest.Host, text: text + ", which is offline and cannot be asked"})
			}
			continue
		}
		if err != nil && !proxmox.IsNotOnHost(err) {
			return nil, err
		}
		if slices.Contains(bridges, n.Name) {
			guests = append(guests, attachedGuest{text, guest.Host, strings.Contains(description, "pve-k8s/v") || strings.Contains(description, "pve-k8s-template/v")})
		}
	}
	return guests, nil
}

// checkLeavingHosts refuses to take the bridge from a host whose guests use it.
func (v Service) checkLeavingHosts(ctx context.Context, now *Network, want Network) error {
	stays := func(host string) bool { return slices.Contains(want.Hosts, host) }
	if now == nil || !slices.ContainsFunc(now.Hosts, func(host string) bool { return !stays(host) }) {
		return nil
	}
	// Hosts that are offline are left out, so that a dead one can be dropped.
	guests, err := v.attachedGuests(ctx, Network{Name: now.Name})
	var lines []string
	for _, u := range guests {
		if !stays(u.host) && slices.Contains(now.Hosts, u.host) {
			lines = append(lines, u.text)
		}
	}
	if len(lines) == 0 {
		return err
	}
	return problem.At("hosts", "Guests use the network "+now.Name+" on a host that would lose it",
		"%s\n\nKeep their hosts in hosts until they have been moved or destroyed.", indented(lines))
}

func inUse(name string, guests []attachedGuest) *problem.Problem {
	const listed = 10
	lines := lists.Map(guests[:min(len(guests), listed)], func(u attachedGuest) string { return u.text })
	if len(guests) > listed {
		lines = append(lines, fmt.Sprintf("and %d more", len(guests)-listed))
	}
	return problem.New("Guests still use the network "+name,
		"These would be cut off:\n\n%s\n\nDestroy them or move them to another bridge. %s", indented(lines), howToKeep)
}
