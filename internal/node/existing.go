package node

import (
	"context"
	"fmt"
	"slices"

	"terraform-provider-pve/internal/cluster/drain"
)

// Existing describes the VMs that an earlier run finished for a cluster of this name: those with one
// of the node names, or all if there are none. A VM on a host that is down goes by its name alone.
func (s *Service) Existing(ctx context.Context, cluster string, names []string) ([]string, error) {
	residents, err := s.currentResidents(ctx)
	if err != nil {
		return nil, err
	}
	listing, err := s.listing(ctx)
	var found []string
	for _, r := range residents {
		switch {
		case err != nil:
		case r.mark != nil && r.mark.Cluster == cluster && !r.mark.Unfinished && (len(names) == 0 || slices.Contains(names, r.mark.Name)):
			found = append(found, fmt.Sprintf("%s (VM %d)", r.mark.Name, r.id))
		case r.hostDown && slices.Contains(names, listing.Guests[r.id].Name) && !drain.RemovalForced(listing.Guests[r.id].Name):
			found = append(found, fmt.Sprintf("%s (VM %d, whose host is down)", listing.Guests[r.id].Name, r.id))
		}
	}
	return found, err
}
