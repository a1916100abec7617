// Package access serves /access: users, groups, roles, tokens, grants and logins.
package access

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
	"terraform-provider-pve/internal/pvesim/world"
)

func Seed(c *cluster.Cluster, w world.World) {
	for _, u := range append([]world.User{{ID: acl.Root}}, w.Users...) {
		user := acl.NewUser(u.Password)
		for _, t := range u.Tokens {
			user.Tokens[t.Name] = &acl.Token{Secret: cmp.Or(t.Secret, uuid.NewString()), Separated: t.PrivilegeSeparation}
		}
		c.Access.Users[u.ID] = user
	}
	root := c.Access.Users[acl.Root]
	root.Password = cmp.Or(root.Password, rand.Text())
	if root.Tokens[world.AdminToken] == nil {
		root.Tokens[world.AdminToken] = &acl.Token{Secret: uuid.NewString()}
	}
	for name, privileges := range w.Roles {
		c.Access.Roles[name] = param.SortedSet(privileges)
	}
	for _, e := range w.ACL {
		c.Access.Entries[acl.Entry{Path: acl.CleanPath(e.Path), Subject: e.Subject, Role: e.Role}] = !e.NoPropagate
	}
	for _, p := range w.Pools {
		pool := acl.NewPool(p.Comment)
		for _, id := range p.VMs {
			pool.VMs[id] = true
		}
		for _, id := range p.Storages {
			pool.Storages[id] = true
		}
		c.Access.Pools[p.ID] = pool
	}
}

func Routes(t *Tickets) []api.Route {
	return append(slices.Concat(userRoutes(), tokenRoutes(), groupRoutes(), roleRoutes(), aclRoutes()),
		api.On(api.LoginPattern, param.Set{
			"username": param.String.MaxLength(64).Required(), "password": param.String.Required(),
			"realm": param.Match(param.Realm), "otp": param.String, "new-format": param.Bool, "tfa-challenge": param.String,
		}, nil, t.login),
		api.On("GET /access/domains", nil, nil, listRealms),
		api.On("PUT /access/password", param.Set{
			"userid": param.UserID.Required(), "password": userPassword.Required(), "confirmation-password": param.String,
		}, mayChangePassword, api.Finding(findUser, changePassword)),
	)
}

// Tickets signs the tickets of logins, and tells who sent a request.
type Tickets struct {
	Cluster *cluster.Cluster

	key string
}

func NewTickets(c *cluster.Cluster) *Tickets {
	return &Tickets{Cluster: c, key: rand.Text()}
}

const ticketLifetime = 2 * time.Hour

func (s *Tickets) ExpireTickets() {
	s.key = rand.Text()
}

func (s *Tickets) sign(text string) string {
	mac := hmac.New(sha256.New, []byte(s.key))
	mac.Write([]byte(text))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func (s *Tickets) ticket(user, stamp string) string {
	return fmt.Sprintf("PVE:%s:%s::%s", user, stamp, s.sign("ticket"+user+stamp))
}

func (s *Tickets) csrfToken(user, stamp string) string {
	return stamp + ":" + s.sign("csrf"+user+stamp)
}

// ticketUser returns "" unless the ticket is good.
func (s *Tickets) ticketUser(ticket string) string {
	parts := strings.Split(ticket, ":")
	if len(parts) != 5 || ticket != s.ticket(parts[1], parts[2]) {
		return ""
	}
	if issued, _ := strconv.ParseInt(parts[2], 16, 64); time.Since(time.Unix(issued, 0)) > ticketLifetime {
		return ""
	}
	return parts[1]
}

func expired(expire int64) bool { return expire != 0 && expire < time.Now().Unix() }

func (s *Tickets) active(id string) bool {
	user := s.Cluster.Access.Users[id]
	return user != nil && !user.Disabled && !expired(user.Expire)
}

var (
	tokenHeader  = regexp.MustCompile(`(?:^|\s)PVEAPIToken[= ]([^;]+)`)
	ticketHeader = regexp.MustCompile(`(?:^|[\s;])PVEAuthCookie[= ]([^;]+)`)
)

func credential(pattern *regexp.Regexp, header string) string {
	match := pattern.FindStringSubmatch(header)
	if match == nil {
		return ""
	}
	text, _ := url.PathUnescape(match[1])
	return cmp.Or(text, match[1])
}

func (s *Tickets) Authenticate(c *api.Call, r *http.Request) error {
	refuse := func(reason string) error { return reply.ProxyError(http.StatusUnauthorized, reason, "") }
	authorization := r.Header.Get("Authorization")
	ticket := cmp.Or(credential(ticketHeader, r.Header.Get("Cookie")), credential(ticketHeader, authorization))
	if given := credential(tokenHeader, authorization); ticket == "" && given != "" {
		id := given[:max(strings.LastIndex(given, "="), 0)]
		user, _ := acl.SplitToken(id)
		if token := c.Access.Token(id); token == nil || given != id+"="+token.Secret || expired(token.Expire) || !s.active(user) {
			return refuse("Authentication failed!")
		}
		c.User = id
		return nil
	}
	if ticket == "" {
		return refuse("No ticket")
	}
	if c.User = s.ticketUser(ticket); !s.active(c.User) {
		return refuse("Authentication failed!")
	}
	csrf := r.Header.Get("CSRFPreventionToken")
	if stamp, _, _ := strings.Cut(csrf, ":"); r.Method != http.MethodGet && csrf != s.csrfToken(c.User, stamp) {
		return refuse("Permission denied - invalid csrf token")
	}
	return nil
}

// login takes a password, or a ticket to renew.
func (s *Tickets) login(c *api.Call) (any, error) {
	user, password := c.Text("username"), c.Text("password")
	if c.Has("realm") && !strings.Contains(user, "@") {
		user += "@" + c.Text("realm")
	}
	if !s.active(user) || password == "" || (password != c.Access.Users[user].Password && s.ticketUser(password) != user) {
		return nil, &reply.Error{Status: http.StatusUnauthorized, Message: "authentication failure"}
	}
	stamp := fmt.Sprintf("%08X", time.Now().Unix())
	o := reply.Object{"username": user, "ticket": s.ticket(user, stamp), "CSRFPreventionToken": s.csrfToken(user, stamp), "cap": capabilities(c.Job.Cluster, user)}
	if c.Access.Privileges(user, "/")["Sys.Audit"] {
		reply.SetText(o, "clustername", c.Options.World.ClusterName)
	}
	return o, nil
}

var realms = map[string]string{"pam": "Linux PAM standard authentication", "pve": "Proxmox VE authentication server"}

func listRealms(*api.Call) (any, error) {
	var list []reply.Object
	for _, name := range param.SortedKeys(realms) {
		list = append(list, reply.Object{"realm": name, "type": name, "comment": realms[name]})
	}
	return list, nil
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

func changePassword(c *api.Call, user *acl.User) (any, error) {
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
