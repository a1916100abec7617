package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// Update brings a node's VM in line with a spec, writing only the keys that differ, and then rolls
// it as far as the spec's rollout allows. If only the roll fails, it returns the node too.
func (s *Service) Update(ctx context.Context, before Node, spec Spec, reach Reach) (*Node, error) {
	defer s.lineup(spec.Cluster).attend(spec, false)()
	n, err := s.revise(ctx, before, spec, reach)
	if err != nil {
		return nil, err
	}
	if err := s.noteMTUs(ctx, n); err != nil {
		return nil, err
	}
	rebuilds := n.neededRoll() == rebuild
	if err := s.checkVersionStep(ctx, before, n, rebuilds, reach); err != nil {
		return nil, err
	}
	if rebuilds {
		if err := s.awaitVersionFit(ctx, spec, reach); err != nil {
			return nil, err
		}
	}
	n.Record.Applied, n.Record.Imported = spec.Layout, false
	hostsChanged := n.Record.Snippets != nil && !slices.Equal(spec.Hosts, before.Spec.Hosts)
	secrets := n.Record.hasSecretSnippets()
	firewallChanges := before.firewallChanges(spec)
	unchanged := reflect.DeepEqual(n.Spec.Settings, before.Spec.Settings) && !firewallChanges && !before.Record.Imported
	if unchanged && !hostsChanged && !secrets && n.neededRoll() == "" && !n.midRoll() && !before.wasUntainted() {
		return n, s.clearUploads(ctx, n)
	}
	m, err := s.find(ctx, before.Identity)
	if errors.Is(err, ErrGone) {
		return nil, problem.New("The VM of "+spec.Name+" is gone", "VM %d was deleted after the plan was made. Plan again to create it anew.", before.ID)
	} else if err != nil {
		return nil, err
	}
	u := update{service: s, machine: m, before: before.Spec, node: n, reach: reach, firewallChanges: firewallChanges, untainted: before.wasUntainted()}
	if err := inOrder(ctx, u.checkClaims, m.clearUploads, u.keepUntainted, u.stop, u.configure, u.firewall, u.movePool, u.growDisks, u.moveSnippets, u.start, u.observe); err != nil {
		return nil, err
	}
	if err = u.roll(ctx); err != nil {
		ctx, cancel := afterwards(ctx)
		defer cancel()
		_ = u.observe(ctx) // The next refresh makes up for it.
	}
	return n, err
}

// update is one change in flight.
type update struct {
	service *Service
	machine *Machine
	before  Spec
	node    *Node
	reach   Reach

	firewallChanges, untainted bool
}

func (u update) observe(ctx context.Context) error {
	m, record := u.machine, &u.node.Record
	if err := m.reload(ctx); err != nil {
		return err
	}
	if record.GrownIn != nil {
		power, err := m.power(ctx)
		if err != nil {
			return err
		}
		record.GrownIn = record.GrownIn.stillRunning(m.at.Host, power)
	}
	if err := u.service.trackMTUsNow(ctx, u.node, m); err != nil {
		return err
	}
	u.node.observe(m)
	return nil
}

func (u update) stop(ctx context.Context) error {
	if u.node.Spec.Started {
		return nil
	}
	u.node.Record.GrownIn = nil
	return inOrder(ctx, u.machine.CheckStoppable, u.machine.PowerOff, u.machine.reload)
}

func (u update) configure(ctx context.Context) error {
	m, spec := u.machine, u.node.Spec
	listing, err := u.service.listing(ctx)
	if err != nil {
		return err
	}
	settings := spec.Settings.resetting(u.before.Settings)
	// Proxmox detaches no disk from a protected VM, even in the request that lifts the protection.
	if settings.Protection != nil && !*settings.Protection && m.config.Next.Protected() {
		if err := errors.Join(m.set(ctx, proxmox.Settings{"protection": "0"}), m.reload(ctx)); err != nil {
			return err
		}
	}
	err = m.edit(ctx, func() (proxmox.Settings, error) {
		want, err := m.dataDiskSettings(listing, u.before.DataDisks, spec.DataDisks)
		maps.Copy(want, settings.hardware(m.config.Next))
		if !slices.Equal(foundNetworks(m.config.Next, spec.Networks), spec.Networks) {
			maps.Copy(want, u.service.withVNetMTU(ctx, spec, m.at.Host, m.config.Next).nicSettings(m.config.Next, false))
		}
		if valueOr(settings.Protection, false) {
			want["protection"] = "1"
		}
		current := valueOr(m.mark, mark{ID: m.at.ID, Claim: u.node.Claim})
		current.Unfinished, current.Failed, current.Distribution = false, false, spec.Bootstrap.Distribution
		if current.Roll.Kind == "" {
			current.Version = cmp.Or(u.node.Record.Version, current.Version)
		}
		if !strings.EqualFold(m.config.Next["name"], spec.Name) {
			want["name"] = spec.Name
		}
		want["description"] = current.describing(spec).after(valueOr(settings.Description, m.text))
		return want, err
	})
	if err != nil {
		return fmt.Errorf("configuring VM %d: %w", m.at.ID, err)
	}
	return nil
}

func (u update) movePool(ctx context.Context) error {
	m, api := u.machine, u.service.api
	switch pool := u.node.Spec.Pool; {
	case pool == u.before.Pool, pool != "" && pool == m.listed.Pool:
		return nil
	case pool == "":
		return m.try(ctx, func() error { return api.LeavePool(ctx, m.at.ID, u.before.Pool) })
	default:
		return m.try(ctx, func() error { return api.JoinPool(ctx, m.at.ID, pool) })
	}
}

func (u update) start(ctx context.Context) (err error) {
	s, m, n := u.service, u.machine, u.node
	switch {
	case n.neededRoll() == rebuild, n.midRoll() && (n.Spec.Rollout.Reboot || n.Spec.Rollout.Rebuild):
		// The roll starts it, in its turn and on the right disk.
	case n.Spec.Started && !u.before.Started:
		if waits, err := m.awaitsRollback(ctx); waits || err != nil {
			return err
		}
		if err := m.CheckRestartable(ctx); err != nil {
			return err
		}
		if n.Spec.leads() && m.mark != nil && m.mark.Part != "" {
			return u.startInTurn(ctx)
		}
		done := u.reach.Cluster.NoteStarting(ctx, n.Spec.KubernetesName())
		defer func() { done(err) }()
		if err := m.start(ctx); err != nil {
			return fmt.Errorf("starting VM %d: %w", m.at.ID, err)
		}
		return s.awaitBoot(ctx, m, n, u.reach)
	case n.Spec.Started && n.Record.hasSecretSnippets():
		// It has been running since an earlier apply, so it has read its data.
		return s.scrubSnippets(ctx, m, n)
	}
	return nil
}
