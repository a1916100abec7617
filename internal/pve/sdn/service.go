package sdn

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/proxmox"
)

const howToKeep = "To keep the network and stop managing it, replace the resource with a `removed` block."

// Service manages the networks of one cluster.
type Service struct {
	API *proxmox.Client
	// BridgeWait is how long hosts get to bring the bridge up. Zero means a minute.
	BridgeWait time.Duration
}

// runLock is held to read or change SDN, so that one network of this run does not mistake what another
// has half staged for someone else's changes.
var runLock = make(chan struct{}, 1)

func (v Service) snapshot(ctx context.Context) (*snapshot, error) {
	done, err := wait.Acquire(ctx, runLock)
	if err != nil {
		return nil, err
	}
	defer done()
	return takeSnapshot(ctx, v.API)
}

// Planned is a network with its defaults filled in.
type Planned struct {
	Network
	// NewController says that there is none yet, so another network of the run may make it first.
	NewController bool
	// Blocked is why a change would be refused now.
	Blocked *problem.Problem
}

// Plan checks what is wanted. replaced names the network that it replaces, if any.
func (v Service) Plan(ctx context.Context, want Network, replaced string) (Planned, error) {
	s, err := v.snapshot(ctx)
	if err != nil {
		return Planned{}, err
	}
	n, err := s.resolve(want, replaced)
	if err != nil {
		return Planned{}, err
	}
	s.warnOfPeers(ctx, n)
	p := Planned{Network: n, NewController: s.evpnController() == ""}
	errors.As(s.checkPending(n), &p.Blocked)
	return p, nil
}

// Read returns what is applied, or nil, and warns of hosts that lack the bridge.
func (v Service) Read(ctx context.Context, name string) (*Network, error) {
	s, err := v.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	n := s.applied(name)
	if n != nil && n.Tag != 0 {
		lacking, _ := v.hostsWithoutBridge(ctx, *n, s.hosts)
		warnOfBridges(ctx, name, lacking)
	}
	return n, nil
}

// Create makes the network, or finishes one that an earlier run left incomplete.
func (v Service) Create(ctx context.Context, want Network) (Network, error) {
	return v.ensure(ctx, want, true)
}

// Update changes the network in place, and restores parts that are missing.
func (v Service) Update(ctx context.Context, want Network) (Network, error) {
	return v.ensure(ctx, want, false)
}

func (v Service) ensure(ctx context.Context, want Network, creating bool) (n Network, err error) {
	var hosts []proxmox.HostStatus
	err = v.transact(ctx, want.Name, func(s *snapshot) ([]step, error) {
		if found := s.applied(want.Name); creating && found != nil && found.Gateway != "" {
			return nil, problem.At("name", "The network "+want.Name+" already exists",
				"This provider made it, for another configuration or in a run that was killed. If it is not yours, choose another name. %s",
				problem.ImportHint("pve_sdn_network", want.Name))
		}
		var invalid error
		if n, invalid = s.resolve(want, ""); invalid != nil {
			return nil, invalid
		}
		if err := s.checkPending(n); err != nil {
			return nil, err
		}
		hosts = s.hosts
		return s.stepsTo(n), v.checkLeavingHosts(ctx, s.applied(n.Name), n)
	})
	if err == nil {
		v.awaitBridge(ctx, n, hosts)
	}
	return n, err
}

// checkDelete lets a destroy go on from one that was killed.
func (s *snapshot) checkDelete(name string) error {
	if err := s.refusePending(name, func(o proxmox.SDNObject) bool { return o.State != "changed" && s.owns(name, o) }); err != nil {
		return err
	}
	return errors.Join(s.checkOwner(name), s.checkEmpty(name))
}

// PlanDelete refuses what would stop Delete, so that a teardown does not end half done. Guests
// only get a warning, since the same plan may destroy them.
func (v Service) PlanDelete(ctx context.Context, name string) error {
	s, err := v.snapshot(ctx)
	if err != nil || s.applied(name) == nil {
		return err
	}
	if err := s.checkDelete(name); err != nil {
		return err
	}
	guests, err := v.attachedGuests(ctx, *s.applied(name))
	if guests = slices.DeleteFunc(guests, func(u attachedGuest) bool { return u.managed }); len(guests) > 0 {
		problem.Warn(ctx, inUse(name, guests))
	}
	return err
}

// Delete removes the subnet, the VNet and the zone. The controller stays.
func (v Service) Delete(ctx context.Context, name string) error {
	return v.transact(ctx, name, func(s *snapshot) ([]step, error) {
		n := s.applied(name)
		if n == nil {
			return nil, nil
		}
		if err := s.checkDelete(name); err != nil {
			return nil, err
		}
		guests, err := v.attachedGuests(ctx, *n)
		if err == nil && len(guests) > 0 {
			err = inUse(name, guests)
		}
		return s.stepsToDelete(name), err
	})
}

func indented(lines []string) string { return "  " + strings.Join(lines, "\n  ") }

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
