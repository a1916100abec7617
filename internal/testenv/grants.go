package testenv

import (
	"fmt"
	"regexp"
	"slices"

	"terraform-provider-pve/internal/pvesim"
)

var (
	roleCommand = regexp.MustCompile(`pveum role add (\S+) --privs (\S+)`)
	aclCommand  = regexp.MustCompile(`pveum acl modify (\S+) --roles (\S+) --users '(\S+)' --tokens '(\S+)'`)
)

// BareToken is the id of WithBareToken's token.
const BareToken = "tf@pve!ci"

// WithBareToken adds a user and its token as `pveum` makes them: with separate privileges, and none yet.
func WithBareToken() Option {
	return WithWorld(func(w *pvesim.World) {
		w.Users = append(w.Users, pvesim.User{ID: "tf@pve", Tokens: []pvesim.Token{{Name: "ci", PrivilegeSeparation: true}}})
	})
}

// RunPrintedGrants does what root would by pasting the `pveum` commands of a run's errors. It tells whether there were any.
func (s *Sim) RunPrintedGrants(result *Result) bool {
	s.API.t.Helper()
	var roles []struct{ RoleID string }
	text := fmt.Sprint(result.Errors)
	for _, c := range roleCommand.FindAllStringSubmatch(text, -1) {
		if s.API.Get(&roles, "/access/roles"); !slices.Contains(roles, struct{ RoleID string }{c[1]}) {
			s.API.Do("POST", "/access/roles", "roleid="+c[1], "privs="+c[2])
		}
	}
	grants := aclCommand.FindAllStringSubmatch(text, -1)
	for _, c := range grants {
		s.API.Do("PUT", "/access/acl", "path="+c[1], "roles="+c[2], "users="+c[3], "tokens="+c[4])
	}
	return len(grants) > 0
}
