package pvesim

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

	"terraform-provider-pve/internal/pvesim/acl"
	"terraform-provider-pve/internal/pvesim/param"
)

const (
	loginPattern   = "POST /access/ticket"
	ticketLifetime = 2 * time.Hour
)

func ticketRoutes() []route {
	return []route{{loginPattern, param.Set{
		"username": param.String.MaxLength(64).Required(), "password": param.String.Required(),
		"realm": param.Match(param.Realm), "otp": param.String, "new-format": param.Bool, "tfa-challenge": param.String,
	}, nil, login}}
}

// ExpireTickets makes every ticket issued so far invalid.
func (s *Server) ExpireTickets() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ticketKey = rand.Text()
}

func (s *Server) sign(text string) string {
	mac := hmac.New(sha256.New, []byte(s.ticketKey))
	mac.Write([]byte(text))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func (s *Server) ticket(user, stamp string) string {
	return fmt.Sprintf("PVE:%s:%s::%s", user, stamp, s.sign("ticket"+user+stamp))
}

func (s *Server) csrfToken(user, stamp string) string { return stamp + ":" + s.sign("csrf"+user+stamp) }

// ticketUser returns "" unless the ticket is good.
func (s *Server) ticketUser(ticket string) string {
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

func (s *Server) active(id string) bool {
	user := s.access.Users[id]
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

func (c *call) authenticate(r *http.Request) error {
	refuse := func(reason string) error { return transportError(http.StatusUnauthorized, reason, "") }
	authorization := r.Header.Get("Authorization")
	ticket := cmp.Or(credential(ticketHeader, r.Header.Get("Cookie")), credential(ticketHeader, authorization))
	if given := credential(tokenHeader, authorization); ticket == "" && given != "" {
		id := given[:max(strings.LastIndex(given, "="), 0)]
		user, _ := acl.SplitToken(id)
		if token := c.access.Token(id); token == nil || given != id+"="+token.Secret || expired(token.Expire) || !c.active(user) {
			return refuse("Authentication failed!")
		}
		c.user = id
		return nil
	}
	if ticket == "" {
		return refuse("No ticket")
	}
	if c.user = c.ticketUser(ticket); !c.active(c.user) {
		return refuse("Authentication failed!")
	}
	csrf := r.Header.Get("CSRFPreventionToken")
	if stamp, _, _ := strings.Cut(csrf, ":"); r.Method != http.MethodGet && csrf != c.csrfToken(c.user, stamp) {
		return refuse("Permission denied - invalid csrf token")
	}
	return nil
}

// login takes a password, or a ticket to renew.
func login(c *call) (any, error) {
	user, password := c.text("username"), c.text("password")
	if c.has("realm") && !strings.Contains(user, "@") {
		user += "@" + c.text("realm")
	}
	if !c.active(user) || password == "" || (password != c.access.Users[user].Password && c.ticketUser(password) != user) {
		return nil, &apiError{status: http.StatusUnauthorized, message: "authentication failure"}
	}
	stamp := fmt.Sprintf("%08X", time.Now().Unix())
	o := object{"username": user, "ticket": c.ticket(user, stamp), "CSRFPreventionToken": c.csrfToken(user, stamp), "cap": c.capabilities(user)}
	if c.access.Privileges(user, "/")["Sys.Audit"] {
		setText(o, "clustername", c.options.World.ClusterName)
	}
	return o, nil
}
