package token

import (
	"context"
	"slices"
	"time"

	"terraform-provider-pve/internal/client/proxmox"
)

// TokenSuperseded is the drift of a state that is older than the account. The add-on may be using
// the newer token, whose secret this state lacks, so the next apply issues one more.
const TokenSuperseded = "Proxmox has a newer token than the state"

// Retire revokes the earlier tokens, or starts their grace. Call it only when the add-on is known to
// run with the recorded one: nothing else in this package shortens the life of a token that may be in use.
func Retire(ctx context.Context, api *proxmox.Client, spec Spec, record Record) (Record, error) {
	writing.Lock()
	defer writing.Unlock()
	if record.RotatedAt == 0 {
		record.RotatedAt = time.Now().Unix()
	}
	a := newAccount(api, spec, record)
	return record, retryIfReplyLost(func() error {
		if err := a.observe(ctx); err != nil {
			return err
		}
		if err := a.checkCurrent(); err != nil {
			return err
		}
		return runAll(ctx, a.retireSteps(record))
	})
}

func (c *comparison) isValid(name string) bool {
	return c.ownsToken(name) && !expired(c.tokens()[name].Expire)
}

// otherTokens returns our tokens other than next's, oldest first.
func (c *comparison) otherTokens(next Record) []string {
	others := without(c.ownTokens(), []string{next.Token})
	slices.SortFunc(others, func(x, y string) int { return generation(x) - generation(y) })
	return others
}

func (c *comparison) superseded() bool {
	return slices.ContainsFunc(c.ownTokens(), func(name string) bool { return c.isValid(name) && generation(name) > generation(c.record.Token) })
}

// neverHandedOut reports whether no state has ever held the token's secret.
func (c *comparison) neverHandedOut(name string) bool {
	return c.creating || slices.Contains(c.attempted, name)
}

// graceEnd is when the previous token must expire at the latest, or 0 for never.
func (c *comparison) graceEnd(next Record) proxmox.Int {
	if c.spec.Grace == nil {
		return 0
	}
	start := time.Now()
	if next.RotatedAt != 0 {
		start = time.Unix(next.RotatedAt, 0)
	}
	return proxmox.Int(start.Add(*c.spec.Grace).Unix())
}

// retireSteps ends the tokens that still work, and that the add-on may therefore be using.
func (a *account) retireSteps(next Record) (steps []step) {
	for _, name := range a.otherTokens(next) {
		switch end := a.graceEnd(next); {
		case !a.isValid(name), a.neverHandedOut(name):
		case name != next.Previous, expired(end):
			steps = append(steps, a.deleteToken(name))
		default:
			steps = append(steps, a.limitExpirySteps("the token "+name+" would outlive rotation_grace", name, end)...)
		}
	}
	return steps
}

// unusedTokenSteps deletes the tokens that nobody can be using, and returns the subjects that remain. One
// whose grace has run out waits for the next rotation, so that time alone never makes a plan.
func (a *account) unusedTokenSteps(next Record) (steps []step, kept []string) {
	kept = []string{a.spec.User, a.spec.TokenID(next.Token)}
	for _, name := range a.otherTokens(next) {
		if a.neverHandedOut(name) || !a.isValid(name) && name != next.Previous {
			steps = append(steps, a.deleteToken(name))
			continue
		}
		kept = append(kept, a.spec.TokenID(name))
		steps = append(steps, a.limitExpirySteps("the token "+name+" would outlive expires_at", name, proxmox.Int(a.spec.Expire))...)
	}
	return steps, kept
}

func (a *account) limitExpirySteps(drift, name string, end proxmox.Int) []step {
	token := a.tokens()[name]
	if end == 0 || token.Expire != 0 && token.Expire <= end {
		return nil
	}
	token.Expire = end
	return []step{a.updateToken(drift, name, token)}
}
