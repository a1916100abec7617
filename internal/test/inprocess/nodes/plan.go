package nodes

import (
	"context"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/node/preflight"
	"terraform-provider-pve/internal/node/privileges"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/node/state"
	"terraform-provider-pve/internal/pve/inventory"
	"terraform-provider-pve/internal/pve/vm"
)

// step is what a plan does to one node. With both before and desired it is an update, unless it replaces.
type step struct {
	before          *state.Node
	desired         *spec.Node
	replaces, rolls bool
}

func (s *State) plan(ctx context.Context, desired []spec.Node) (steps []step, err error) {
	r := s.newRun()
	if err := s.refresh(ctx, r); err != nil {
		return nil, err
	}
	s.Actions, s.Changes = map[string]string{}, map[string]state.Change{}
	var errs []error
	note := func(name, action string, planned step, err error) {
		if errs = append(errs, err); action != "" {
			s.Actions[name], steps = action, append(steps, planned)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.stored)) {
		if !slices.ContainsFunc(desired, func(n spec.Node) bool { return n.Name == name }) {
			note(name, "delete", step{before: s.Node(name)}, r.planRemoval(ctx, s.Node(name)))
		}
	}
	for _, n := range desired {
		n.Networks = slices.Clone(n.Networks) // Normalize rewrites them in place.
		if err := errors.Join(n.Normalize(), n.Validate(ctx, nil)); err != nil {
			return nil, err
		}
		switch stored, exists := s.stored[n.Name]; {
		case !exists:
			note(n.Name, "create", step{desired: &n}, r.planCreate(ctx, n))
		case stored.tainted:
			note(n.Name, "replace", step{before: &stored.Node, desired: &n, replaces: true}, r.planCreate(ctx, n))
		default:
			change, err := r.planChange(ctx, stored.Node, n)
			s.Changes[n.Name] = change
			planned := step{before: &stored.Node, desired: &n, replaces: len(change.Replace) > 0, rolls: change.Roll || change.Rebuild}
			note(n.Name, planned.action(change), planned, err)
		}
	}
	return steps, errors.Join(errs...)
}

// action is empty for a node that stays as it is.
func (s step) action(change state.Change) string {
	found, wanted := s.before.Spec, *s.desired
	wanted.ID, wanted.Settings = found.ID, wanted.Settings.KeepingSizesOf(found.Settings)
	found.Firewall, wanted.Firewall = nil, nil
	switch edited := !equality.Semantic.DeepEqual(found, wanted) || s.before.FirewallChanges(*s.desired); {
	case s.replaces:
		return "replace"
	case edited, s.rolls, change.Hardware:
		return "update"
	}
	return ""
}

func (s *State) refresh(ctx context.Context, r *run) error {
	for name, stored := range s.stored {
		switch found, err := r.nodes.Read(ctx, stored.Node); {
		case err == nil:
			s.save(found, stored.tainted)
		case errors.Is(err, vm.ErrGone):
			delete(s.stored, name)
			node.WarnOfDeletedVM(ctx, &stored.Node)
		case errors.Is(err, inventory.ErrUnreachable):
			problem.Warn(ctx, problem.New(name+" was not refreshed", "%w", err))
		default:
			return err
		}
	}
	return nil
}

func (r *run) planCreate(ctx context.Context, desired spec.Node) error {
	needs, unseen := privileges.ToCreate(ctx, r.nodes.Inventory, desired, nil)
	if err := r.permissions.Check(ctx, "create "+desired.Name, needs...); err != nil {
		return errors.Join(err, unseen)
	}
	r.checker.WarnOfFirewall(ctx, nil, desired)
	return errors.Join(r.checker.CheckNew(ctx, desired, nil), r.checker.CheckCluster(ctx, preflight.NodePlan{Spec: &desired, Access: r.access(desired)}))
}

func (r *run) planChange(ctx context.Context, before state.Node, desired spec.Node) (state.Change, error) {
	access := r.access(desired)
	change, err := r.checker.CheckChange(ctx, before, desired, nil, access)
	needs := privileges.ToChange(ctx, r.nodes.Inventory, before, desired, nil, change, access)
	if err := r.permissions.Check(ctx, "change "+desired.Name, needs...); err != nil {
		return change, err
	}
	r.checker.WarnOfFirewall(ctx, &before, desired)
	return change, errors.Join(err, r.checker.CheckCluster(ctx, preflight.NodePlan{Before: &before, Spec: &desired, Access: access}))
}

func (r *run) planRemoval(ctx context.Context, before *state.Node) error {
	preflight.WarnOfRemoval(ctx, before, r.access(before.Spec))
	return r.permissions.Check(ctx, "destroy "+before.Spec.Name, privileges.ToDestroy(*before)...)
}
