package members

import (
	"context"
	"fmt"
	"slices"

	"terraform-provider-pve/internal/cluster/drain"
)

// Existing describes the VMs that an earlier run finished for a cluster of this name: those with one
// of the node names, or all if there are none. A VM on a host that is down goes by its name alone.
func (s *Service) Existing(ctx context.Context, cluster string, names []string) ([]string, error) {
	guests, err := s.inventory.CurrentGuests(ctx)
	if err != nil {
		return nil, err
	}
	listing, err := s.inventory.Listing(ctx)
	var found []string
	for _, r := range guests {
		switch {
		case err != nil:
		case r.Mark != nil && r.Mark.Cluster == cluster && !r.Mark.Unfinished && (len(names) == 0 || slices.Contains(names, r.Mark.Name)):
			found = append(found, fmt.Sprintf("%s (VM %d)", r.Mark.Name, r.ID))
		case r.HostDown && slices.Contains(names, listing.Guests[r.ID].Name) && !drain.RemovalForced(listing.Guests[r.ID].Name):
			found = append(found, fmt.Sprintf("%s (VM %d, whose host is down)", listing.Guests[r.ID].Name, r.ID))
		}
	}
	return found, err
}
