package token

import (
	"context"
	"maps"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
)

// account is what is wanted beside what was found.
type account struct {
	api  *proxmox.Client
	spec Spec
	held Held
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
	// refused is set when the token in state is gone, expired or has another secret.
	refused bool
}

// observe fails rather than take what is hidden for gone.
func (a *account) observe(ctx context.Context) (err error) {
	if a.roles, err = a.api.Roles(ctx); err != nil {
		return err
	}
	held, err := a.api.Permissions(ctx, "/access")
	if err != nil {
		return err
	}
	if !held["/access"].Has("Sys.Audit") {
		return a.hidden("/access")
	}
	if a.user, err = a.api.User(ctx, a.spec.User); proxmox.IsForbidden(err) {
		return a.hidden("/access/groups")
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
		a.recoverHeld()
	}
	return err
}

func (a *account) hidden(path string) error {
	return problem.New("The Proxmox credentials may not read the user "+a.spec.User,
		"Without Sys.Audit on %s, Proxmox hides users or their ACLs. Grant it, for one with the role PVEAuditor on /access.", path)
}

// trySecret logs in, since nothing else shows a token that was made again under its name.
func (a *account) trySecret(ctx context.Context) error {
	token, exists := a.tokens()[a.held.Token]
	a.refused = !exists || past(token.Expire) || a.held.Secret == ""
	if a.refused || !bool(a.user.Enable) || past(a.user.Expire) {
		return nil
	}
	addon, err := a.api.WithToken(a.spec.TokenID(a.held.Token), a.held.Secret)
	if err == nil {
		_, err = addon.Version(ctx)
	}
	if a.refused = proxmox.IsUnauthorized(err); a.refused {
		return nil
	}
	return err
}

func (a *account) tokens() map[string]proxmox.APIToken {
	if a.user == nil {
		return nil
	}
	return a.user.Tokens
}

func (a *account) ownsToken(name string) bool {
	token, exists := a.tokens()[name]
	return exists && (token.Comment == tokenMark(a.held.Owner) || name == a.held.Token && !a.refused)
}

func (a *account) ownTokens() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a.tokens())), func(name string) bool { return !a.ownsToken(name) })
}

// ownsUser lets a token vouch for a user whose comment was overwritten.
func (a *account) ownsUser() bool {
	if a.mark != nil {
		return a.mark.Owner == a.held.Owner
	}
	return len(a.ownTokens()) > 0 && !strings.Contains(string(a.user.Comment), markFamily)
}

// ownsRole falls back on the state once the user is deleted, unless others hold the role by then.
func (a *account) ownsRole() bool {
	if a.mark != nil {
		return a.mark.Role == a.spec.Role
	}
	return !a.creating && (a.user != nil || !a.roleIsLent())
}

func (a *account) isOurSubject(entry proxmox.ACL) bool {
	name, isToken := strings.CutPrefix(string(entry.Subject), a.spec.User+"!")
	return string(entry.Subject) == a.spec.User || isToken && a.ownsToken(name)
}

// grantedPaths are those on which an entry of our role for our user is our own work.
func (a *account) grantedPaths() []string {
	if a.mark != nil {
		return a.mark.Paths
	}
	return a.paths()
}

func (a *account) ownsACL(entry proxmox.ACL) bool {
	paths := a.grantedPaths()
	granted := slices.Contains(paths, string(entry.Path)) || entry.Path == "/storage" && slices.Contains(paths, "/")
	return string(entry.Role) == a.spec.Role && a.isOurSubject(entry) && (granted || a.grantedVM(entry) != 0)
}

func (a *account) roleIsLent() bool {
	return slices.ContainsFunc(a.acls, func(e proxmox.ACL) bool { return string(e.Role) == a.spec.Role && !a.ownsACL(e) })
}

// foreignGrants describes what others have granted to the user or its tokens.
func (a *account) foreignGrants() (grants []string) {
	for _, entry := range a.acls {
		if a.isOurSubject(entry) && !a.ownsACL(entry) {
			grants = append(grants, string(entry.Role+" on "+entry.Path+" for "+entry.Subject))
		}
	}
	slices.Sort(grants)
	return grants
}

// checkOwnership refuses a user or a role that is someone else's.
func (a *account) checkOwnership() *problem.Problem {
	_, roleExists := a.roles[a.spec.Role]
	switch {
	case a.user != nil && !a.ownsUser() && a.mark != nil:
		return problem.At("user_id", "The user "+a.spec.User+" already exists",
			"Another resource or state made it, for the %s of the cluster %q, and it is left alone. "+
				"Choose another cluster or user_id, unless that state is lost or was never saved. %s",
			strings.ToUpper(string(a.mark.Addon)), a.mark.Cluster, problem.ImportHint("pve_"+string(a.mark.Addon)+"_token", a.spec.User))
	case a.user != nil && !a.ownsUser():
		return problem.At("user_id", "The user "+a.spec.User+" already exists",
			"It does not bear this provider's mark, and is never taken over. Set user_id to a name that is not in use.")
	case roleExists && !a.ownsRole():
		return a.foreignRole()
	}
	return nil
}

func (a *account) foreignRole() *problem.Problem {
	return problem.At("role_id", "The role "+a.spec.Role+" already exists",
		"Nothing shows that it belongs to %s, so it is never taken over. Set role_id to a name that is not in use.", a.spec.User)
}

// offered is every privilege of the release.
func (a *account) offered() []string { return a.roles["Administrator"] }

func (a *account) privileges() []string { return a.spec.Privileges(a.offered()) }

func (a *account) paths() []string { return a.spec.Paths(a.offered()) }
