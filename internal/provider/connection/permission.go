package connection

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/permission"
)

func readPermissionCheck(m Model, env Environment) (permission.Level, error) {
	setting := first(argument("permission_check", m.PermissionCheck), env.variable("PVE_PERMISSION_CHECK"))
	switch level := permission.Level(strings.ToLower(setting.trimmed())); level {
	case "", permission.Error, permission.Warning, permission.Off:
		return cmp.Or(level, permission.Error), nil
	}
	return "", setting.invalid(errors.New(`it must be "error", "warning" or "off"`))
}

// subject is the id of the token, without its secret, or of the user.
func subject(config proxmox.Config) string {
	user, token, isToken := strings.Cut(config.Token, "!")
	if !isToken {
		return config.Username
	}
	name, _, _ := strings.Cut(token, "=")
	return user + "!" + name
}

// CheckPrivileges checks, at plan, the privileges that a change needs. change completes "may not", as in
// "create the pool prod". Call it only for a change, so that a read-only token can plan. It passes
// while the connection is unknown, since the plan is made again at apply.
func (s *Set) CheckPrivileges(ctx context.Context, change string, needs ...permission.Need) error {
	if _, err := s.Proxmox(); errors.Is(err, ErrUnknown) {
		return nil
	} else if err != nil {
		return err
	}
	return s.permissions.Check(ctx, change, needs...)
}

// RegionNeeds is what finding the region takes, for a change that uses it.
func (s *Set) RegionNeeds() []permission.Need {
	if s.region.isSet() {
		return nil
	}
	return []permission.Need{permission.ReadRegion.Here()}
}

func (s *Set) regionForbidden(ctx context.Context) error {
	return s.ExplainForbidden(ctx, "find the region", problem.New("The provider cannot tell its region",
		"The default is the Proxmox cluster's name, which only a caller with Sys.Audit on / may read. "+
			"Set region in the provider block or PVE_REGION, or grant that privilege."), permission.ReadRegion.Here())
}

// ExplainForbidden adds the commands that grant a need to the problem of a request that Proxmox has refused.
func (s *Set) ExplainForbidden(ctx context.Context, change string, p *problem.Problem, need permission.Need) error {
	return s.permissions.Refused(ctx, change, p, need)
}

// ExpectVNet notes a VNet that this plan makes, in a zone of the same name.
func (s *Set) ExpectVNet(name string) {
	if s.permissions != nil {
		s.permissions.ExpectVNet(name, name)
	}
}
