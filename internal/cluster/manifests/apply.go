package manifests

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/wait"
	"terraform-provider-pve/internal/client/kube"
)

// Set is the objects of some entries, in the order in which they are applied.
type Set struct {
	entries []Entry
	objects []object
}

// Load fetches and reads all the entries, so that a bad one is found before any is applied. The
// ledger tells of the other entries' objects.
func Load(ctx context.Context, entries []Entry, ledger Ledger) (*Set, error) {
	s := &Set{entries: entries}
	for _, e := range entries {
		objects, err := e.load(ctx)
		if err != nil {
			return nil, err
		}
		s.objects = append(s.objects, objects...)
	}
	slices.SortStableFunc(s.objects, func(a, b object) int { return cmp.Compare(a.stage(), b.stage()) })
	return s, checkDistinct(s.objects, ledger.without(entries))
}

// Apply applies the set. Its entries leave the ledger first, and are entered again if all went well.
func (s *Set) Apply(ctx context.Context, client *kube.Client, ledger Ledger) error {
	for _, e := range s.entries {
		delete(ledger, e.Name)
	}
	r := &run{kinds: newKinds(client), todo: s.objects, due: map[string]map[string]string{}, since: map[Ref]time.Time{}}
	err := wait.Until(ctx, r.round)
	if _, explained := errors.AsType[*problem.Problem](err); !explained && errors.Is(err, context.DeadlineExceeded) && r.obstacle != nil {
		return problem.At(r.obstacle.Attribute, r.obstacle.Summary, "The wait ended (%w). %s", err, r.obstacle.Detail)
	} else if err != nil {
		return err
	}
	if err := s.mountCAs(ctx, client); err != nil {
		return err
	}
	s.Enter(ledger)
	return nil
}

// Enter lists the set's objects in the ledger, as if they had been applied.
func (s *Set) Enter(ledger Ledger) {
	for _, e := range s.entries {
		ledger[e.Name] = []Ref{}
	}
	for _, o := range s.objects {
		ledger[o.entry] = append(ledger[o.entry], o.ref())
	}
}

type run struct {
	kinds
	todo []object
	// due holds the Secrets' restart marks, by namespace and name.
	due map[string]map[string]string
	// since is when an object first met an error that is waited out for a limited time.
	since    map[Ref]time.Time
	obstacle *problem.Problem
}

// round tries all that is left. An object that must wait holds up no other, since one of those
// may be what it waits for: a webhook's pods need the CNI.
func (r *run) round(ctx context.Context) (bool, error) {
	todo := r.todo
	r.todo = nil
	split := len(todo)
	if i := slices.IndexFunc(todo, func(o object) bool { return o.stage() > settings }); i >= 0 {
		split = i
	}
	// Restarts come before the workloads, so that new ones start only once. They also come after a
	// failure, since the Secrets before it have changed.
	if err := errors.Join(r.writeAll(ctx, todo[:split]), r.restartAll(ctx)); err != nil {
		return false, err
	}
	err := r.writeAll(ctx, todo[split:])
	return len(r.todo) == 0 && len(r.due) == 0, err
}

func (r *run) writeAll(ctx context.Context, objects []object) error {
	for i, o := range objects {
		mark, err := r.write(ctx, o)
		ref := o.ref()
		if mark != "" {
			if r.due[ref.namespace()] == nil {
				r.due[ref.namespace()] = map[string]string{}
			}
			r.due[ref.namespace()][ref.Name] = mark
		}
		if err == nil {
			continue
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		patience, advice := judge(o, err)
		obstacle := problem.At(attribute(o.entry), fmt.Sprintf("%s could not be applied", ref), "%s\n\n%s", o.redact(err.Error()), advice)
		if patience == untilTimeout {
			delete(r.since, ref)
		} else if r.since[ref] = cmp.Or(r.since[ref], time.Now()); time.Since(r.since[ref]) >= patience {
			return obstacle
		}
		if len(r.todo) == 0 {
			r.obstacle = obstacle
		}
		if unanswered(err) { // The rest would fare no better, and must keep their order.
			r.todo = append(r.todo, objects[i:]...)
			return nil
		}
		r.todo = append(r.todo, o)
	}
	return nil
}

func (r *run) restartAll(ctx context.Context) error {
	for namespace, marks := range r.due {
		err := r.restart(ctx, namespace, marks)
		if err == nil {
			delete(r.due, namespace)
			continue
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		r.obstacle = problem.At("manifests", "The pods that use a changed Secret were not restarted",
			"In the namespace %s: %w\n\nMend that and apply again, which restarts them.", namespace, err)
		if !kube.IsUnavailable(err) {
			return r.obstacle
		}
	}
	return nil
}
