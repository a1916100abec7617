package token

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
)

// TokenLost is the drift that makes the next apply issue a token.
const TokenLost = "the token is deleted or expired, or its secret is not the one in the state"

const tokenPrefix = "k8s-"

func generation(name string) int {
	number, _ := strconv.ParseInt(strings.TrimPrefix(name, tokenPrefix), 10, 32)
	return int(number)
}

// nextRecord returns the record after a renewal, without the secret.
func (c *comparison) nextRecord(renewal Renewal) Record {
	next := c.record
	if renewal == Keep {
		return next
	}
	last := generation(c.record.Token)
	for name := range c.tokens() {
		last = max(last, generation(name))
	}
	next.Token, next.Secret = tokenPrefix+strconv.Itoa(last+1), ""
	// An imported token has no secret in the state, but is in use.
	replaced := slices.DeleteFunc(c.otherTokens(next), func(name string) bool {
		lost := name == c.record.Token && c.tokenRejected && c.record.Secret != ""
		return lost || !c.isValid(name) || c.neverHandedOut(name) || generation(name) < generation(c.record.Token)
	})
	if len(replaced) > 0 {
		next.Previous, next.RotatedAt = replaced[0], 0
	} else if renewal == Rotate {
		next.Previous = ""
	}
	return next
}

func (c *comparison) wantedToken() proxmox.APIToken {
	return proxmox.APIToken{Comment: tokenMark(c.record.Owner), Expire: proxmox.Int(c.spec.Expire), Separated: proxmox.Bool(c.spec.Separated)}
}

// tokenSteps makes next's token, and leaves its secret there, or else repairs it.
func (a *account) tokenSteps(next *Record) []step {
	var grants []step
	if paths := a.paths(); a.spec.Separated {
		if next.Token != a.record.Token {
			paths = a.keptPaths()
		}
		grants = a.grantSteps("token", a.spec.TokenID(next.Token), paths)
	}
	if next.Token != a.record.Token {
		return append([]step{{TokenLost, toChangeUser, func(ctx context.Context) (err error) {
			a.attempted = append(a.attempted, next.Token)
			next.Secret, err = a.api.CreateToken(ctx, a.spec.User, next.Token, a.wantedToken())
			return err
		}}}, grants...)
	}
	if a.tokens()[next.Token] == a.wantedToken() {
		return grants
	}
	// Separation comes after the grants, or the token would see nothing in between.
	return append(grants, a.updateToken("the token's expiry, privilege separation or comment differs", next.Token, a.wantedToken()))
}

// previousSteps gives the earlier tokens the same ACLs as the current one, since pods may still use them.
func (a *account) previousSteps(next Record) (steps []step) {
	for _, name := range a.otherTokens(next) {
		if a.isValid(name) && !a.neverHandedOut(name) && bool(a.tokens()[name].Separated) {
			steps = append(steps, a.grantSteps("token", a.spec.TokenID(name), a.paths())...)
		}
	}
	return steps
}

func (a *account) updateToken(drift, name string, token proxmox.APIToken) step {
	return step{drift, toChangeUser, func(ctx context.Context) error { return a.api.UpdateToken(ctx, a.spec.User, name, token) }}
}

func (a *account) deleteToken(name string) step {
	return step{"the token " + name + " is left over", toChangeUser, func(ctx context.Context) error {
		return a.api.DeleteToken(ctx, a.spec.User, name)
	}}
}

// newestToken is "" when there is none.
func (c *comparison) newestToken() string {
	return slices.MaxFunc(append(c.ownTokens(), ""), func(x, y string) int { return generation(x) - generation(y) })
}
