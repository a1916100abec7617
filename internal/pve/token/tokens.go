package token

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
)

// TokenLost is the finding that makes the next apply issue a token.
const TokenLost = "the token is deleted or expired, or its secret is not the one in the state"

const tokenPrefix = "k8s-"

func generation(name string) int {
	number, _ := strconv.ParseInt(strings.TrimPrefix(name, tokenPrefix), 10, 32)
	return int(number)
}

// successor returns what is held after a renewal, but for the secret.
func (a *account) successor(renewal Renewal) Held {
	next := a.held
	if renewal == Keep {
		return next
	}
	last := generation(a.held.Token)
	for name := range a.tokens() {
		last = max(last, generation(name))
	}
	next.Token, next.Secret = tokenPrefix+strconv.Itoa(last+1), ""
	// An imported token has no secret in the state, but is in use.
	replaced := slices.DeleteFunc(a.otherTokens(next), func(name string) bool {
		lost := name == a.held.Token && a.refused && a.held.Secret != ""
		return lost || !a.live(name) || a.unissued(name) || generation(name) < generation(a.held.Token)
	})
	if len(replaced) > 0 {
		next.Previous, next.RotatedAt = replaced[0], 0
	} else if renewal == Rotate {
		next.Previous = ""
	}
	return next
}

func (a *account) wantedToken() proxmox.APIToken {
	return proxmox.APIToken{Comment: tokenMark(a.held.Owner), Expire: proxmox.Int(a.spec.Expire), Separated: proxmox.Bool(a.spec.Separated)}
}

// tokenSteps makes next's token, and leaves its secret there, or else repairs it.
func (a *account) tokenSteps(next *Held) []step {
	var grants []step
	if paths := a.paths(); a.spec.Separated {
		if next.Token != a.held.Token {
			paths = a.keptPaths()
		}
		grants = a.grantSteps("token", a.spec.TokenID(next.Token), paths)
	}
	if next.Token != a.held.Token {
		return append([]step{{TokenLost, overUser, func(ctx context.Context) (err error) {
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

// previousSteps keeps the earlier tokens as able as the current one, as pods may still use them.
func (a *account) previousSteps(next Held) (steps []step) {
	for _, name := range a.otherTokens(next) {
		if a.live(name) && !a.unissued(name) && bool(a.tokens()[name].Separated) {
			steps = append(steps, a.grantSteps("token", a.spec.TokenID(name), a.paths())...)
		}
	}
	return steps
}

func (a *account) updateToken(finding, name string, token proxmox.APIToken) step {
	return step{finding, overUser, func(ctx context.Context) error { return a.api.UpdateToken(ctx, a.spec.User, name, token) }}
}

func (a *account) deleteToken(name string) step {
	return step{"the token " + name + " is left over", overUser, func(ctx context.Context) error {
		return a.api.DeleteToken(ctx, a.spec.User, name)
	}}
}

// newestToken is "" when there is none.
func (a *account) newestToken() string {
	return slices.MaxFunc(append(a.ownTokens(), ""), func(x, y string) int { return generation(x) - generation(y) })
}
