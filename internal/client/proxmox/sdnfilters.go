package proxmox

import (
	"context"
	"net/http"
	"net/url"
)

// SDNFilters lists the prefix lists and the entries of route maps, with only their ids and states.
// Early releases of 9 have neither.
func (c *Client) SDNFilters(ctx context.Context) ([]SDNObject, error) {
	var lists, entries []sdnRow
	pending := url.Values{"pending": {"1"}}
	err := c.Get(ctx, "/cluster/sdn/prefix-lists", pending, &lists)
	if err == nil {
		err = c.Get(ctx, "/cluster/sdn/route-maps/entries", pending, &entries)
	}
	if err != nil && !hasStatus(err, http.StatusNotImplemented) {
		return nil, err
	}
	var all []SDNObject
	for _, row := range lists {
		o := row.object(SDNPrefixList, "")
		all = append(all, SDNObject{Kind: o.Kind, ID: o.Latest()["id"], State: o.State})
	}
	for _, row := range entries {
		o := row.object(SDNRouteMap, "")
		all = append(all, SDNObject{Kind: o.Kind, ID: o.Latest()["route-map-id"] + ", entry " + o.Latest()["order"], State: o.State})
	}
	return all, nil
}
