package proxmox

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/base/lists"
)

// Listing is /cluster/resources, which silently leaves out what the caller may not audit.
type Listing struct {
	Hosts    []Host // by name
	Guests   map[int]Guest
	Storages []Storage // by name, one for each host that has it
	Pools    []string
}

// Host is a Proxmox machine. Its figures are 0 without Sys.Audit.
type Host struct {
	Name      string
	Online    bool
	CPUs      int
	MemoryMiB int64
}

// Guest is a VM or a container. ID, Host, Pool and Lock are live; the rest lags ten seconds, and
// is empty for a new guest.
type Guest struct {
	ID        int
	Host      string
	Pool      string
	Lock      string
	Container bool
	HA        VMHAState
	Name      string
	Status    string
	Template  bool
	MemoryMiB int64
}

// HasStats tells whether the lagging fields have been filled in yet.
func (g Guest) HasStats() bool { return g.Status != "unknown" && g.Status != "" }

// Nameless tells that the listing does not have the guest's name: it has none, or the stand-in of a VM that is being created.
func (g Guest) Nameless() bool { return !g.HasStats() || g.Name == "VM "+strconv.Itoa(g.ID) }

type resourceRow struct {
	Type, Node, Status, Lock, Content, Plugintype string
	Name, Pool, Storage                           Text
	VMID, Maxmem, Maxcpu, Maxdisk, Disk           Int
	HAState                                       VMHAState
	Template, Shared                              Bool
}

// Listing reads the whole cluster in one request.
func (c *Client) Listing(ctx context.Context) (*Listing, error) {
	var rows []resourceRow
	if err := c.Get(ctx, Path("cluster", "resources"), nil, &rows); err != nil {
		return nil, err
	}
	l := &Listing{Guests: map[int]Guest{}}
	for _, r := range rows {
		switch r.Type {
		case "node":
			// A host whose pvestatd hangs is "unknown", yet answers.
			l.Hosts = append(l.Hosts, Host{r.Node, r.Status != "offline", int(r.Maxcpu), int64(r.Maxmem) >> 20})
		case "qemu", "lxc":
			l.Guests[int(r.VMID)] = Guest{
				ID: int(r.VMID), Host: r.Node, Pool: string(r.Pool), Lock: r.Lock, Container: r.Type == "lxc", HA: r.HAState,
				Name: string(r.Name), Status: r.Status, Template: bool(r.Template), MemoryMiB: int64(r.Maxmem) >> 20,
			}
		case "storage":
			l.Storages = append(l.Storages, Storage{
				Name: string(r.Storage), Host: r.Node, Type: r.Plugintype,
				Content: slices.Sorted(strings.SplitSeq(r.Content, ",")),
				Shared:  bool(r.Shared), Available: r.Status == "available",
				TotalMiB: int64(r.Maxdisk) >> 20, UsedMiB: int64(r.Disk) >> 20,
			})
		case "pool":
			l.Pools = append(l.Pools, string(r.Pool))
		}
	}
	slices.SortFunc(l.Hosts, func(a, b Host) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(l.Storages, func(a, b Storage) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Host, b.Host))
	})
	return l, nil
}

// Host finds a host by name.
func (l *Listing) Host(name string) (Host, bool) {
	i := slices.IndexFunc(l.Hosts, func(h Host) bool { return h.Name == name })
	if i < 0 {
		return Host{}, false
	}
	return l.Hosts[i], true
}

// HostNames returns the hosts' names, in order.
func (l *Listing) HostNames() []string {
	return lists.Map(l.Hosts, func(host Host) string { return host.Name })
}

func (l *Listing) GuestsByID() []Guest {
	return slices.SortedFunc(maps.Values(l.Guests), func(a, b Guest) int { return cmp.Compare(a.ID, b.ID) })
}

// StoragesHolding names the storages that accept a content type, once for each host that has them.
func (l *Listing) StoragesHolding(content string) []string {
	var names []string
	for _, storage := range l.Storages {
		if storage.Holds(content) {
			names = append(names, storage.Name)
		}
	}
	return names
}

// Online tells whether a host is part of the cluster and up.
func (l *Listing) Online(name string) bool {
	host, _ := l.Host(name)
	return host.Online
}

// Storage finds a storage on a host, or on any host if host is empty.
func (l *Listing) Storage(name, host string) (Storage, bool) {
	i := slices.IndexFunc(l.Storages, func(s Storage) bool { return s.Name == name && (host == "" || s.Host == host) })
	if i < 0 {
		return Storage{}, false
	}
	return l.Storages[i], true
}
