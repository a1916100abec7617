package proxmox

import (
	"cmp"
	"context"
	"slices"
)

// ClusterStatus is the cluster's membership, live from corosync.
type ClusterStatus struct {
	// Name is the cluster's, or the host's when it stands alone.
	Name  string
	Hosts []HostStatus
}

// HostStatus is one member of the cluster.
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
