package rollout

import (
	"context"
	"slices"
	"time"
)

// admit lets the ticket in, refuses it, or leaves it waiting.
func (g *Gate) admit(ctx context.Context, t *ticket) (bool, error) {
	if !g.check(func() bool { return g.hasRoom(t) }) {
		return false, nil
	}
	select {
	case g.judging <- struct{}{}:
		defer func() { <-g.judging }()
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
	if !g.check(func() bool { return g.hasRoom(t) }) {
		return false, nil
	}
	if t.careful || t.controlPlane {
		if held, err := g.lease.acquire(ctx, t.member); !held || err != nil {
			g.seen = sight{}
			return false, err
		}
	}
	if t.careful {
		if err := g.look(ctx, t); err != nil {
			return false, err
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if t.careful {
		if ready, err := g.judge(t); !ready || err != nil {
			return false, err
		}
	}
	if g.yields(t) {
		return false, nil
	}
	g.waiting, g.active = without(g.waiting, t), append(g.active, t)
	g.lastChange = time.Now()
	return true, nil
}

func (g *Gate) check(condition func() bool) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return condition()
}

func (g *Gate) isActive(name string) bool {
	return slices.ContainsFunc(g.active, func(t *ticket) bool { return t.name() == name })
}

func (g *Gate) inHand(name string) bool {
	return g.isActive(name) || slices.ContainsFunc(g.waiting, func(t *ticket) bool { return t.name() == name })
}
