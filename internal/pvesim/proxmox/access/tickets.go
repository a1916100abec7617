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
	"strconv"
	"strings"
	"time"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/api"
	"terraform-provider-pve/internal/pvesim/core/cluster"
	"terraform-provider-pve/internal/pvesim/core/param"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

// Tickets signs the tickets of logins, and tells who sent a request.
type Tickets struct {
	Cluster *cluster.Cluster

	key string
}

// NewTickets makes a signing key.
func NewTickets(c *cluster.Cluster) *Tickets {
	return &Tickets{Cluster: c, key: rand.Text()}
}

const ticketLifetime = 2 * time.Hour

func (s *Tickets) ticketRoutes() []api.Route {
	return []api.Route{api.On(api.LoginPattern, param.Set{
		"username": param.String.MaxLength(64).Required(), "password": param.String.Required(),
		"realm": param.Match(param.Realm), "otp": param.String, "new-format": param.Bool, "tfa-challenge": param.String,
	}, nil, s.login)}
}

// ExpireTickets changes the key that signs them.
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
