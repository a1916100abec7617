package sdn

import (
	"cmp"
	"context"
	"slices"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
)

// awaitBridge asks each host, because the reload's task ends OK even when one failed. It only
// warns: an error would taint the network, and replacing it mends no host.
func (v Service) awaitBridge(ctx context.Context, n Network, hosts []proxmox.HostStatus) {
	giveUp := time.Now().Add(cmp.Or(v.BridgeWait, time.Minute))
	var lacking []string
	err := wait.Until(ctx, func(ctx context.Context) (bool, error) {
		var anyOnline bool
		lacking, anyOnline = v.hostsWithoutBridge(ctx, n, hosts)
		return !anyOnline || time.Now().After(giveUp), nil
	})
	if err != nil {
		problem.Warn(ctx, problem.New("The bridge "+n.Name+" was not checked", "The run was interrupted. The next plan checks every host."))
		return
	}
	warnOfBridges(ctx, n.Name, lacking)
}

// hostsWithoutBridge returns a line for each host without the bridge, and whether any of them is up.
func (v Service) hostsWithoutBridge(ctx context.Context, n Network, hosts []proxmox.HostStatus) (lacking []string, anyOnline bool) {
	for _, host := range hosts {
		if !slices.Contains(n.Hosts, host.Name) {
			continue
		}
		if !host.Online {
			lacking = append(lacking, host.Name+": the host is offline")
			continue
		}
		status, reason, err := v.API.SDNBridgeStatus(ctx, host.Name, n.Name, n.Name)
		if err != nil {
			reason = "it could not be asked: " + err.Error()
		}
		if status != "available" {
			lacking, anyOnline = append(lacking, host.Name+": "+cmp.Or(reason, status, "it does not list the VNet")), true
		}
	}
	return lacking, anyOnline
}

func warnOfBridges(ctx context.Context, name string, lacking []string) {
	if len(lacking) > 0 {
		problem.Warn(ctx, problem.New("Hosts lack the bridge "+name,
			"%s\n\nGuests there cannot use the network. See that each has FRR, and `source /etc/network/interfaces.d/*` in /etc/network/interfaces. "+
				"Then reload with `pvesh set /cluster/sdn`, which also applies anyone's pending SDN changes.", indented(lacking)))
	}
}
