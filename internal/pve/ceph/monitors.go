package ceph

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// monitorMap is what `ceph mon dump` prints.
type monitorMap struct {
	FSID string
	Mons []struct {
		PublicAddrs struct {
			Addrvec []struct{ Type, Addr string }
		} `json:"public_addrs"`
	}
}

// addresses are those of protocol v1, which the kernel's client assumes. Only where no monitor
// speaks it are they those of v2.
func (m monitorMap) addresses() ([]string, error) {
	byProtocol := map[string][]string{}
	for _, mon := range m.Mons {
		for _, entry := range mon.PublicAddrs.Addrvec {
			text, _, _ := strings.Cut(entry.Addr, "/")
			address, err := netip.ParseAddrPort(text)
			if err != nil {
				return nil, fmt.Errorf("a Ceph monitor has the address %.100q: %w", entry.Addr, err)
			}
			byProtocol[entry.Type] = append(byProtocol[entry.Type], address.String())
		}
	}
	for _, protocol := range []string{"v1", "v2"} {
		if found := byProtocol[protocol]; len(found) > 0 && m.FSID != "" {
			return slices.Sorted(slices.Values(found)), nil
		}
	}
	return nil, errors.New("`ceph mon dump` lists no fsid or no monitor")
}
