package access

import (
	"regexp"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/conf"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

var realms = map[string]string{"pam": "Linux PAM standard authentication", "pve": "Proxmox VE authentication server"}

func realmRoutes() []api.Route {
	return []api.Route{
		api.On("GET /access/domains", nil, nil, listRealms),
		api.On("PUT /access/password", param.Set{
			"userid": param.UserID.Required(), "password": userPassword.Required(), "confirmation-password": param.String,
		}, mayChangePassword, changePassword),
	}
}

func listRealms(*api.Call) (any, error) {
	var list []reply.Object
	for _, name := range conf.SortedKeys(realms) {
		list = append(list, reply.Object{"realm": name, "type": name, "comment": realms[name]})
	}
	return list, nil
}

func checkRealm(user string) error {
	if realms[realmOf(user)] == "" {
		return reply.Fail("auth domain '%s' does not exist", realmOf(user))
	}
	return nil
}

func mayChangePassword(c *api.Call) error {
	if _, token := acl.SplitToken(c.User); token != "" {
		return reply.Forbidden("URI '/access/password' not available with API token, need proper ticket.\n")
	}
	if c.User != c.Text("userid") && (realmOf(c.Text("userid")) == "pam" || api.AllOf(inRealm, overUser("User.Modify"))(c) != nil) {
		return reply.Forbidden()
	}
	return nil
}

func changePassword(c *api.Call) (any, error) {
	user, err := findUser(c)
	if err != nil {
		return nil, err
	}
	switch {
	case c.User == acl.Root:
	case !c.Has("confirmation-password"):
		return nil, reply.BadParam("confirmation-password", "password is required to modify user")
	case c.Text("confirmation-password") != c.Access.Users[c.User].Password:
		return nil, reply.Fail("invalid credentials")
	}
	user.Password = c.Text("password")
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
func capabilities(c *cluster.Cluster, user string) reply.Object {
	all := reply.Object{}
	for area, counts := range capabilityAreas {
		held := reply.Object{}
		for _, path := range append(notablePaths(c), "/mapping") {
			top, _, _ := strings.Cut(path[1:], "/")
			if !countsInArea(top, area) {
				continue
			}
			for privilege := range c.Access.Privileges(user, path) {
				if counts.MatchString(privilege) {
					held[privilege] = 1
				}
			}
		}
		all[area] = held
	}
	return all
}

// countsInArea takes the first segment of an ACL path, which is empty for the root.
func countsInArea(top, area string) bool {
	switch top {
	case "":
		return area == "dc"
	case "pool":
		return area == "vms" || area == "storage"
	}
	return top == area
}
