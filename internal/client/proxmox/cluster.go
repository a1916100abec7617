package proxmox

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strconv"
)

// IDTaken tells whether any guest has the id. Unlike the listing, it needs no privilege.
func (c *Client) IDTaken(ctx context.Context, id int) (bool, error) {
	err := c.Get(ctx, Path("cluster", "nextid"), url.Values{"vmid": {strconv.Itoa(id)}}, nil)
	if Says(err, "already exists") {
		return true, nil
	}
	return false, err
}

// Version is the Proxmox VE version of the host that answers, such as 9.2.11.
func (c *Client) Version(ctx context.Context) (string, error) {
	var reply struct{ Version Text }
	err := c.Get(ctx, Path("version"), nil, &reply)
	return string(reply.Version), err
}

// ClusterStatus is the cluster's membership, live from corosync.
type ClusterStatus struct {
	// Name is the cluster's, or the host's when it stands alone.
	Name  string
	Hosts []HostStatus
}

type HostStatus struct {
	Name string
	// IP is what the host's name resolves to inside the cluster, which we may be unable to reach.
	IP     string
	Online bool
}

// ClusterStatus needs Sys.Audit on /. The hosts are sorted by name.
func (c *Client) ClusterStatus(ctx context.Context) (*ClusterStatus, error) {
	var entries []struct {
		Type, Name, IP Text
		Online         Bool
	}
	if err := c.Get(ctx, "/cluster/status", nil, &entries); err != nil {
		return nil, err
	}
	status := &ClusterStatus{}
	for _, entry := range entries {
		switch entry.Type {
		case "cluster":
			status.Name = string(entry.Name)
		case "node":
			status.Hosts = append(status.Hosts, HostStatus{Name: string(entry.Name), IP: string(entry.IP), Online: bool(entry.Online)})
		}
	}
	slices.SortFunc(status.Hosts, func(a, b HostStatus) int { return cmp.Compare(a.Name, b.Name) })
	if status.Name == "" && len(status.Hosts) == 1 {
		status.Name = status.Hosts[0].Name
	}
	return status, nil
}
