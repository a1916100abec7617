package token

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// account reads an add-on's user, role, tokens and ACLs, and turns what differs into steps.
type account struct {
	api *proxmox.Client
	comparison
}

func newAccount(api *proxmox.Client, spec Spec, record Record) *account {
	return &account{api, comparison{spec: spec, record: record}}
}

func accountToCreate(api *proxmox.Client, spec Spec) *account {
	return &account{api, comparison{spec: spec, record: Record{Owner: rand.Text()}, creating: true}}
}

// comparison is what is wanted beside what was found. Its methods only decide, and send no request.
type comparison struct {
	spec   Spec
	record Record
	// creating is set while no state holds the account.
	creating bool
	// attempted names the tokens that this run has tried to make.
	attempted []string

	roles map[string][]string
	user  *proxmox.User
	mark  *userMark
	acls  []proxmox.ACL
	disks diskGrants
	// formerPools are the paths of pools that are no longer wanted, but still granted.
	formerPools []string
	// tokenRejected is set when the token in state is gone, expired or has another secret.
	tokenRejected bool
}

// observe fails if the credentials cannot see the account, which would otherwise seem to be gone.
func (a *account) observe(ctx context.Context) (err error) {
	if a.roles, err = a.api.Roles(ctx); err != nil {
		return err
	}
	held, err := a.api.Permissions(ctx, "/access")
	if err != nil {
		return err
	}
	if !held["/access"].Has("Sys.Audit") {
		return a.cannotRead("/access")
	}
	if a.user, err = a.api.User(ctx, a.spec.User); proxmox.IsForbidden(err) {
		return a.cannotRead("/access/groups")
	} else if err != nil {
		return err
	}
	if a.mark = nil; a.user != nil {
		a.mark = parseMark(a.user.Comment)
	}
	if a.acls, err = a.api.ACLs(ctx); err != nil {
		return err
	}
	if err = a.trySecret(ctx); err == nil {
		a.recoverRecord()
	}
	return err
}

func (c *comparison) cannotRead(path string) error {
	return problem.New("The Proxmox credentials may not read the user "+c.spec.User,
		"Without Sys.Audit on %s, Proxmox hides users or their ACLs. Grant it, for one with the role PVEAuditor on /access.", path)
}

// trySecret logs in, since nothing else shows a token that was made again under its name.
func (a *account) trySecret(ctx context.Context) error {
	token, exists := a.tokens()[a.record.Token]
	a.tokenRejected = !exists || expired(token.Expire) || a.record.Secret == ""
	if a.tokenRejected || !bool(a.user.Enable) || expired(a.user.Expire) {
		return nil
	}
	addon, err := a.api.WithToken(a.spec.TokenID(a.record.Token), a.record.Secret)
	if err == nil {
		_, err = addon.Version(ctx)
	}
	if a.tokenRejected = proxmox.IsUnauthorized(err); a.tokenRejected {
		return nil
	}
	return err
}

func (c *comparison) tokens() map[string]proxmox.APIToken {
	if c.user == nil {
		return nil
	}
	return c.user.Tokens
}

// allPrivileges is every privilege of the release.
func (c *comparison) allPrivileges() []string { return c.roles["Administrator"] }

func (c *comparison) privileges() []string { return c.spec.Privileges(c.allPrivileges()) }

func (c *comparison) paths() []string { return c.spec.Paths(c.allPrivileges()) }

// observeScope follows observe, and looks at the VMs. Unless thorough, it keeps to what a refresh can afford.
func (a *account) observeScope(ctx context.Context, thorough bool) error {
	if err := a.observeFormerPools(ctx, thorough); err != nil {
		return err
	}
	return a.observeDisks(ctx, thorough)
}

// observeFormerPools keeps the grant on a pool that the nodes have yet to leave, since the CCM deletes
// the Node of a VM that it cannot see. They often leave in the same apply, so a refresh lets it be.
func (a *account) observeFormerPools(ctx context.Context, thorough bool) error {
	if a.formerPools = nil; a.mark == nil || a.spec.Pool == "" {
		return nil
	}
	for _, path := range without(a.mark.Paths, a.paths()) {
		pool, isPool := strings.CutPrefix(path, "/pool/")
		if !isPool {
			continue
		}
		if thorough {
			if inUse, err := a.poolHasNodes(ctx, pool); err != nil {
				return err
			} else if !inUse {
				continue
			}
		}
		a.formerPools = append(a.formerPools, path)
	}
	return nil
}

func (a *account) poolHasNodes(ctx context.Context, pool string) (bool, error) {
	listing, err := a.api.Listing(ctx)
	if err != nil {
		return false, err
	}
	for _, guest := range slices.DeleteFunc(listing.GuestsByID(), func(g proxmox.Guest) bool { return g.Pool != pool || g.Container || g.Template }) {
		var c candidate
		if err := a.readCandidate(ctx, guest, &c); err != nil || c.unreadable || c.role != "" {
			return true, err
		}
	}
	return false, nil
}

// keptPaths is every path on which a token is to have an ACL.
func (c *comparison) keptPaths() []string {
	return slices.Sorted(slices.Values(slices.Concat(c.paths(), c.formerPools)))
}
