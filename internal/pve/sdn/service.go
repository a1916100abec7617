package sdn

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"terraform-provider-pve/internal/base/problem"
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

func lockRun(ctx context.Context) (done func(), err error) {
	select {
	case runLock <- struct{}{}:
		return func() { <-runLock }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (v Service) snapshot(ctx context.Context) (*snapshot, error) {
	done, err := lockRun(ctx)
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
	return v.ensure(ctx, want, func(found *Network) error {
		if found == nil || found.Gateway == "" {
			return nil
		}
		return problem.At("name", "The network "+want.Name+" already exists",
			"This provider made it, for another configuration or in a run that was killed. If it is not yours, choose another name. %s",
			problem.ImportHint("pve_sdn_network", want.Name))
	})
}

// Update changes the network in place, and restores parts that are missing.
func (v Service) Update(ctx context.Context, want Network) (Network, error) {
	return v.ensure(ctx, want, func(*Network) error { return nil })
}

func (v Service) ensure(ctx context.Context, want Network, accept func(found *Network) error) (n Network, err error) {
	var hosts []proxmox.HostStatus
	err = v.transact(ctx, want.Name, func(s *snapshot) ([]step, error) {
		if err := accept(s.applied(want.Name)); err != nil {
			return nil, err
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

func (s *snapshot) checkDelete(name string) error {
	if err := s.checkPendingDelete(name); err != nil {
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
