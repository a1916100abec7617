package token

import (
	"context"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/permission"
)

// Report is how an account differs from what is wanted.
type Report struct {
	// Privileges are those that the role has now.
	Privileges []string
	Drift      []string
	// Retiring is what Retire would mend.
	Retiring []string
	// Record is what the state is to remember.
	Record Record
}

// Read returns nil once nothing of the account is ours any more.
func Read(ctx context.Context, api *proxmox.Client, spec Spec, record Record) (*Report, error) {
	a := newAccount(api, spec, record)
	if err := a.observe(ctx); err != nil {
		return nil, err
	}
	privileges, roleExists := a.roles[spec.Role]
	onlyRoleLeft := a.user == nil && roleExists && a.ownsRole()
	if ours := a.user != nil && a.ownsUser(); !ours && !onlyRoleLeft {
		return nil, nil
	}
	if grants := a.foreignGrants(); len(grants) > 0 {
		problem.Warn(ctx, problem.New("The user "+spec.User+" has ACLs that were made elsewhere",
			"They are left alone, but may widen or narrow what the add-on can do: %s. `pveum acl delete` removes them.", strings.Join(grants, "; ")))
	}
	if err := a.observeScope(ctx, false); err != nil {
		return nil, err
	}
	report, renewal := &Report{Privileges: privileges, Record: a.record}, Keep
	if a.tokenRejected {
		renewal = Replace
	}
	if report.Drift = describeDrift(a.steps(renewal)); !a.tokenRejected && a.superseded() {
		report.Drift = append(report.Drift, TokenSuperseded)
	} else if !a.tokenRejected {
		report.Retiring = describeDrift(a.retireSteps(a.record))
	}
	return report, nil
}

func (a *account) steps(renewal Renewal) []step {
	next := a.nextRecord(renewal)
	return slices.Concat(a.additionSteps(&next), a.cleanupSteps(next))
}

// Privileges returns what the role is to have on this release.
func Privileges(ctx context.Context, api *proxmox.Client, scope Scope) ([]string, error) {
	roles, err := api.Roles(ctx)
	if err != nil {
		return nil, err
	}
	a := &comparison{spec: Spec{Scope: scope}, roles: roles}
	return a.privileges(), a.spec.checkPrivilegesExist(a.allPrivileges())
}

// CreateNeeds is what a create takes. It only warns of a name that is taken, because the same
// plan may be about to free it.
func CreateNeeds(ctx context.Context, api *proxmox.Client, spec Spec) ([]permission.Need, error) {
	roles, err := api.Roles(ctx)
	if err != nil {
		return nil, err
	}
	a := accountToCreate(api, spec)
	a.roles = map[string][]string{"Administrator": roles["Administrator"]}
	for _, p := range []*problem.Problem{spec.checkExpiry(), a.checkMarkFits()} {
		if p != nil {
			return nil, p
		}
	}
	needs := a.needsOf(a.steps(Replace), true)
	if spec.Disks == OnWorkers || spec.Disks == OnNodes {
		needs = append(needs, permission.GrantingOnNode(spec.Pool, a.privileges()))
	}
	if a.observe(ctx) == nil && a.mark == nil {
		if p := a.checkOwnership(); p != nil {
			problem.Warn(ctx, p)
		}
	}
	return needs, nil
}

// CheckReplacement refuses a user or a role that will still be taken once the old account is
// destroyed, since by then its token is revoked.
func CheckReplacement(ctx context.Context, api *proxmox.Client, old Spec, record Record, spec Spec) error {
	leaving, next := newAccount(api, old, record), accountToCreate(api, spec)
	for _, a := range []*account{leaving, next} {
		if err := a.observe(ctx); err != nil {
			return err
		}
	}
	if spec.User == old.User {
		next.user, next.mark = nil, nil
	}
	// A role that others hold outlives the destroy, and only its own user takes it up again.
	if spec.User == old.User || !leaving.roleUsedByOthers() {
		delete(next.roles, old.Role)
	}
	next.adoptUnclaimed()
	if p := next.checkOwnership(); p != nil {
		return p
	}
	return nil
}

// AccountNeeds is the part of a create's needs that holds whatever the paths turn out to be.
func AccountNeeds(spec Spec) []permission.Need {
	a := newAccount(nil, spec, Record{})
	return a.needsOf(slices.Concat(a.userSteps(), a.roleSteps()), false)
}

// UpdateNeeds is what an update takes, which is nothing when only the outputs change.
func UpdateNeeds(ctx context.Context, api *proxmox.Client, spec Spec, record Record, renewal Renewal) ([]permission.Need, error) {
	a := newAccount(api, spec, record)
	if err := a.observe(ctx); err != nil {
		return nil, err
	}
	if err := a.observeScope(ctx, true); err != nil {
		return nil, err
	}
	if p := a.checkMarkFits(); p != nil {
		return nil, p
	}
	if len(a.disks.withdrawn) > 0 {
		problem.Warn(ctx, problem.At("disks_on", "The CSI driver will no longer attach volumes to control planes",
			"Their disks hold the cluster's keys, so %s loses its ACL on the VMs %v. If pods there need volumes, set disks_on = %q.",
			spec.User, a.disks.withdrawn, OnNodes))
	}
	// An error would also stop the plan that precedes a destroy.
	if p := spec.checkExpiry(); p != nil {
		problem.Warn(ctx, p)
	}
	return a.needsOf(append(a.steps(renewal), a.retireSteps(a.record)...), true), nil
}

// DeleteNeeds is what a destroy takes.
func DeleteNeeds(ctx context.Context, api *proxmox.Client, spec Spec, record Record) ([]permission.Need, error) {
	a := newAccount(api, spec, record)
	if err := a.observe(ctx); err != nil {
		return nil, err
	}
	return a.needsOf(a.removalSteps(ctx), false), nil
}

func (a *account) needsOf(steps []step, verified bool) []permission.Need {
	if len(steps) == 0 {
		return nil
	}
	needs := []permission.Need{permission.ReadACLs.Here(), permission.ReadUser.Here()}
	for _, s := range steps {
		needs = append(needs, s.needs...)
	}
	if verified && a.spec.Pool != "" {
		needs = append(needs, permission.CheckPool.On("/pool/"+a.spec.Pool))
	}
	return needs
}

// Import finds the account that a user's mark describes. No secret can be read back.
func Import(ctx context.Context, api *proxmox.Client, addon Addon, user string) (Spec, Record, error) {
	a := newAccount(api, Spec{Scope: Scope{Addon: addon}, User: user}, Record{})
	if err := a.observe(ctx); err != nil {
		return Spec{}, Record{}, err
	}
	if a.mark == nil || a.mark.Addon != addon || a.mark.Role == "" {
		return Spec{}, Record{}, problem.New("The user "+user+" cannot be imported",
			"Only a user that a pve_%s_token made can be, and there is none of that name. Let the resource make its own user.", addon)
	}
	a.spec, a.record.Owner = a.mark.spec(user), a.mark.Owner
	a.record.Token = slices.MaxFunc(append(a.ownTokens(), ""), byGeneration) // Empty if there is none.
	return a.spec, a.record, nil
}

// Exists reports whether this Proxmox has a user with the record's owner or token, and whether it has
// anything that a refresh would keep in the state.
func Exists(ctx context.Context, api *proxmox.Client, spec Spec, record Record) (own, found bool, err error) {
	a := newAccount(api, spec, record)
	if err := a.observe(ctx); err != nil {
		return false, false, err
	}
	if a.user != nil && a.ownsUser() {
		return record.Owner != "" || !a.tokenRejected, true, nil
	}
	report, err := Read(ctx, api, spec, record)
	return false, report != nil, err
}
