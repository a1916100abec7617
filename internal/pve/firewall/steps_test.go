package firewall_test

import (
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/firewall"
)

type packet struct {
	protocol string
	port     int
	source   netip.Addr
}

// allows filters as a host does, sharing no code with the package: the first match decides.
func allows(f firewall.Found, p packet) bool {
	if f.Options["enable"] != "1" {
		return true
	}
	for _, r := range f.Rules {
		if r.Macro == "HTTPS" {
			r.Protocol, r.Port = "tcp", "443"
		}
		if bool(r.Enabled) && r.Type == "in" && (r.Protocol == "" || string(r.Protocol) == p.protocol) &&
			hasPort(string(r.Port), p.port) && hasSource(string(r.Source), p.source) {
			return r.Action == "ACCEPT"
		}
	}
	return f.Options["policy_in"] == "ACCEPT"
}

func hasPort(list string, port int) bool {
	return list == "" || slices.ContainsFunc(strings.Split(list, ","), func(item string) bool {
		ends := strings.Split(item, ":")
		from, _ := strconv.Atoi(ends[0])
		to, _ := strconv.Atoi(ends[len(ends)-1])
		return from <= port && port <= to
	})
}

func hasSource(source string, a netip.Addr) bool {
	if source == "" {
		return true
	}
	if strings.Contains(source, "/") {
		return netip.MustParsePrefix(source).Contains(a)
	}
	ends := strings.Split(source, "-")
	return netip.MustParseAddr(ends[0]).Compare(a) <= 0 && a.Compare(netip.MustParseAddr(ends[len(ends)-1])) <= 0
}

func after(f firewall.Found, step firewall.Step) firewall.Found {
	f.Rules, f.Options = slices.Clone(f.Rules), maps.Clone(f.Options)
	switch {
	case step.Options != nil:
		maps.Copy(f.Options, step.Options)
	case step.Add != nil:
		f.Rules = slices.Insert(f.Rules, 0, *step.Add)
	default:
		f.Rules = slices.Delete(f.Rules, step.Position, step.Position+1)
	}
	return f
}

func pick[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

var sources = []string{"192.0.2.0/24", "192.0.2.7", "192.0.2.5-192.0.2.9", "198.51.100.0/24", "2001:db8::/32"}

// anyPolicy also returns the ports that it manages.
func anyPolicy(t *testing.T, r *rand.Rand) (*firewall.Policy, []string) {
	if r.IntN(8) == 0 {
		return nil, nil
	}
	some := func() []string { return []string{pick(r, sources...), pick(r, sources...)}[:r.IntN(3)] }
	config := firewall.Config{ClusterCIDRs: []string{pick(r, sources...)}, Presets: map[string][]string{}}
	var governed []string
	for _, preset := range [][2]string{{"kubernetes_api", "6443"}, {"etcd", "2379"}, {"https", "443"}} {
		if r.IntN(3) > 0 {
			config.Presets[preset[0]], governed = some(), append(governed, "tcp/"+preset[1])
		}
	}
	if r.IntN(2) == 0 {
		config.Rules = map[string]firewall.UserRule{"own": {Protocol: "udp", Port: "400-500", Sources: some()}}
		governed = append(governed, "udp/400:500")
	}
	policy, err := config.Compile()
	if err != nil {
		t.Fatal(err)
	}
	return policy, governed
}

// anyFound is what an earlier policy left, after others have added, copied and moved rules.
func anyFound(t *testing.T, r *rand.Rand) firewall.Found {
	f := firewall.Found{Options: map[string]string{}}
	earlier, _ := anyPolicy(t, r)
	for _, step := range earlier.Steps(f) {
		f = after(f, step)
	}
	for range r.IntN(10) {
		rule := proxmox.FirewallRule{
			Type: pick[proxmox.Text](r, "in", "in", "in", "out"), Action: pick[proxmox.Text](r, "ACCEPT", "ACCEPT", "DROP", "REJECT"), Enabled: r.IntN(6) > 0,
			Protocol: pick[proxmox.Text](r, "tcp", "tcp", "udp"), Port: pick[proxmox.Text](r, "22", "443", "6443", "2379", "400:500", "22,443", ""),
			Source: proxmox.Text(pick(r, "", pick(r, sources...))), Comment: pick[proxmox.Text](r, "", "by hand", "pve-k8s/v1 old", "pve-k8s/v10 later"),
		}
		if r.IntN(8) == 0 {
			rule.Macro, rule.Protocol, rule.Port = "HTTPS", "", ""
		} else if r.IntN(4) == 0 && len(f.Rules) > 0 {
			rule = pick(r, f.Rules...)
		}
		f.Rules = append(f.Rules, rule)
	}
	r.Shuffle(len(f.Rules), func(i, j int) { f.Rules[i], f.Rules[j] = f.Rules[j], f.Rules[i] })
	f.Options["enable"], f.Options["policy_in"] = pick(r, "1", "1", "1", "0"), pick(r, "DROP", "DROP", "ACCEPT")
	return f
}

func TestNoStepClosesAPortThatStaysOpenAndForeignRulesSurvive(t *testing.T) {
	var packets []packet
	for _, source := range []string{"192.0.2.7", "192.0.2.8", "192.0.2.99", "198.51.100.1", "203.0.113.1", "2001:db8::1"} {
		for _, port := range []int{22, 443, 450, 2379, 6443} {
			packets = append(packets, packet{"tcp", port, netip.MustParseAddr(source)}, packet{"udp", port, netip.MustParseAddr(source)})
		}
	}
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 7))
		states := []firewall.Found{anyFound(t, r)}
		policy, governed := anyPolicy(t, r)
		for i, step := range policy.Steps(states[0]) {
			states = append(states, after(states[i], step))
		}
		first, last := states[0], states[len(states)-1]
		for _, p := range packets {
			if allows(first, p) && allows(last, p) && slices.ContainsFunc(states, func(f firewall.Found) bool { return !allows(f, p) }) {
				t.Fatalf("seed %d: %v is shut out on the way from %v to %v", seed, p, first, last)
			}
		}
		foreign := func(f firewall.Found) []proxmox.FirewallRule {
			return slices.DeleteFunc(slices.Clone(f.Rules), func(rule proxmox.FirewallRule) bool {
				return strings.HasPrefix(string(rule.Comment), "pve-k8s/v1 ") || rule.Type == "in" && slices.Contains(governed, string(rule.Protocol+"/"+rule.Port))
			})
		}
		if !slices.Equal(foreign(first), foreign(last)) {
			t.Fatalf("seed %d: the foreign rules %v became %v", seed, foreign(first), foreign(last))
		}
		if ours := len(last.Rules) - len(foreign(last)); ours != max(len(policy.Lines())-1, 0) {
			t.Fatalf("seed %d: %v is left for %q", seed, last.Rules, policy.Lines())
		}
		for i, f := range states {
			// Reading again after each step, as an apply does, leaves the same way to go.
			left := len(policy.Steps(f))
			if left != len(states)-1-i || policy != nil && slices.Equal(policy.Observe(f), policy.Lines()) != (left == 0) {
				t.Fatalf("seed %d: after %d of %d steps %d are left, and a plan shows %q", seed, i, len(states)-1, left, policy.Observe(f))
			}
		}
	}
}

func TestForeignRulesThatReachAGovernedPortAreCalledOut(t *testing.T) {
	policy, err := firewall.Config{Presets: map[string][]string{"https": nil, "etcd": nil}}.Compile()
	got := policy.Foreign([]proxmox.FirewallRule{
		{Type: "in", Action: "ACCEPT", Enabled: true, Protocol: "tcp", Port: "22"},
		{Type: "in", Action: "ACCEPT", Enabled: true, Protocol: "tcp", Port: "2000:3000"},
		{Type: "in", Action: "DROP", Enabled: true, Macro: "Web", Source: "203.0.113.9"},
		{Type: "in", Action: "DROP", Protocol: "tcp"},
		{Type: "in", Action: "DROP", Enabled: true, Protocol: "6", Port: "https"},
		{Type: "group", Action: "admins", Enabled: true},
	})
	want := []string{
		"in ACCEPT tcp/22 from anywhere", "in ACCEPT tcp/2000:3000 from anywhere: also opens tcp/2379",
		"in DROP macro Web from 203.0.113.9: may block tcp/443", "in DROP tcp from anywhere, disabled", "group admins from anywhere",
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}
