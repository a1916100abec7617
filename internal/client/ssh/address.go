package ssh

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/base/problem"
)

// target is one SSH server, and how we came to dial it.
type target struct {
	name    string // The host's name, or "the bastion".
	address string
	origin  string
	fix     string // How to correct the address.
	login   *credentials
}

func (t *target) String() string {
	return fmt.Sprintf("%s at %s (address from %s)", t.login.user, t.address, t.origin)
}

func (c *Client) target(ctx context.Context, host string) (*target, error) {
	t := &target{
		name: host, address: c.addresses[host], origin: "ssh.addresses or PVE_SSH_ADDRESSES", login: c.login,
		fix: fmt.Sprintf(`Set ssh.addresses = { %q = "ADDRESS:PORT" }, or ssh.bastion if the host is behind a jump host.`, host),
	}
	if t.address != "" {
		return t, nil
	}
	address, err := c.resolve(ctx, host)
	if err != nil {
		return nil, problem.New("The SSH address of "+host+" is not known", "%w\n\n%s", err, t.fix)
	}
	t.origin = "Proxmox's cluster status"
	t.address, err = parseAddress(address, "The address of "+host+" in "+t.origin)
	return t, err
}

func bastionTarget(cfg Config, user string) (*target, error) {
	address, err := parseAddress(cfg.Bastion.Address, "ssh.bastion.address")
	if err != nil {
		return nil, err
	}
	key, password := cfg.Bastion.PrivateKey, cfg.Bastion.Password
	if key == "" && password == "" {
		key, password = cfg.PrivateKey, cfg.Password
	}
	login, err := newCredentials("ssh.bastion", cmp.Or(cfg.Bastion.Username, user), key, password, cfg.Agent)
	if err != nil {
		return nil, err
	}
	return &target{
		name: "the bastion", address: address, origin: "ssh.bastion.address", login: login,
		fix: "Correct ssh.bastion.address, with its port if that is not 22.",
	}, nil
}

var hostName = regexp.MustCompile(`^[a-z0-9_][a-z0-9_.-]*$`)

// parseAddress returns host:port. A bare IPv6 address has no port.
func parseAddress(text, source string) (string, error) {
	text = strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(text), "ssh://"), "/")
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), "22"
	}
	number, err := strconv.ParseUint(port, 10, 16)
	valid := err == nil && number > 0
	if ip, err := netip.ParseAddr(host); err == nil {
		host = ip.String()
		valid = valid && (ip.Zone() == "" || hostName.MatchString(strings.ToLower(ip.Zone())))
	} else {
		host = strings.ToLower(host)
		valid = valid && hostName.MatchString(host)
	}
	if !valid {
		// The text is not shown, since it may be user:password@host.
		return "", problem.New("An SSH address is not valid",
			"%s must be a name or an IP address with an optional port, such as pve1.example.com, 192.0.2.11:2222 or [2001:db8::11]:22. The user belongs in `username`.", source)
	}
	return net.JoinHostPort(host, strconv.FormatUint(number, 10)), nil
}

// ParseAddresses reads PVE_SSH_ADDRESSES, such as "pve1=192.0.2.11:22,pve2=192.0.2.12".
func ParseAddresses(text string) (map[string]string, error) {
	addresses := map[string]string{}
	for i, entry := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		host, address, found := strings.Cut(entry, "=")
		if host = strings.TrimSpace(host); !found || host == "" || addresses[host] != "" {
			return nil, problem.New("PVE_SSH_ADDRESSES is not valid",
				"Entry %d must be HOST=ADDRESS, for a host not named before, as in pve1=192.0.2.11:22,pve2=192.0.2.12.", i+1)
		}
		var err error
		if addresses[host], err = parseAddress(address, "The address of "+host+" in PVE_SSH_ADDRESSES"); err != nil {
			return nil, err
		}
	}
	return addresses, nil
}
