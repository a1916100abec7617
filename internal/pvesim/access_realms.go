package pvesim

import (
	"regexp"
	"strings"

	"terraform-provider-pve/internal/pvesim/acl"
	"terraform-provider-pve/internal/pvesim/param"
)

var realms = map[string]string{"pam": "Linux PAM standard authentication", "pve": "Proxmox VE authentication server"}

func realmRoutes() []route {
	return []route{
		{"GET /access/domains", nil, nil, listRealms},
		{"PUT /access/password", param.Set{
			"userid": param.UserID.Required(), "password": userPassword.Required(), "confirmation-password": param.String,
		}, mayChangePassword, changePassword},
	}
}

func listRealms(*call) (any, error) {
	var list []object
	for _, name := range sortedKeys(realms) {
		list = append(list, object{"realm": name, "type": name, "comment": realms[name]})
	}
	return list, nil
}

func checkRealm(user string) error {
	if realms[realmOf(user)] == "" {
		return fail("auth domain '%s' does not exist", realmOf(user))
	}
	return nil
}

func mayChangePassword(c *call) error {
	if _, token := acl.SplitToken(c.user); token != "" {
		return forbidden("URI '/access/password' not available with API token, need proper ticket.\n")
	}
	if c.user != c.text("userid") && (realmOf(c.text("userid")) == "pam" || allOf(inRealm, overUser("User.Modify"))(c) != nil) {
		return forbidden()
	}
	return nil
}

func changePassword(c *call) (any, error) {
	user, err := c.findUser()
	if err != nil {
		return nil, err
	}
	switch {
	case c.user == acl.Root:
	case !c.has("confirmation-password"):
		return nil, badParam("confirmation-password", "password is required to modify user")
	case c.text("confirmation-password") != c.access.Users[c.user].Password:
		return nil, fail("invalid credentials")
	}
	user.Password = c.text("password")
	return nil, nil
}

// capabilityAreas says which privileges count in each part of the web interface.
var capabilityAreas = map[string]*regexp.Regexp{
	"vms":     regexp.MustCompile(`^(VM\.|Permissions\.Modify)`),
	"access":  regexp.MustCompile(`^(User\.|Group\.|Permissions\.Modify)`),
	"storage": regexp.MustCompile(`^(Datastore\.|Permissions\.Modify)`),
	"nodes":   regexp.MustCompile(`^(Sys\.|Permissions\.Modify)`),
	"sdn":     regexp.MustCompile(`^(SDN\.|Permissions\.Modify)`),
	"mapping": regexp.MustCompile(`^(Mapping\.|Permissions\.Modify)`),
	"dc":      regexp.MustCompile(`^(Sys\.Audit|Sys\.Modify|SDN\.)`),
}

// capabilities is the summary of a user's privileges that comes with a ticket.
func (s *Server) capabilities(user string) object {
	all := object{}
	for area, counts := range capabilityAreas {
		held := object{}
		for _, path := range append(s.notablePaths(), "/mapping") {
			top, _, _ := strings.Cut(path[1:], "/")
			if top != area && (top != "" || area != "dc") && (top != "pool" || (area != "vms" && area != "storage")) {
				continue
			}
			for privilege := range s.access.Privileges(user, path) {
				if counts.MatchString(privilege) {
					held[privilege] = 1
				}
			}
		}
		all[area] = held
	}
	return all
}
