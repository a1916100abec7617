package ha

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"terraform-provider-pve/internal/base/lists"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/mark"
)

// reconciler is a change with all that Proxmox says about it.
type reconciler struct {
	Change
	*entries
	api     *proxmox.Client
	listing *proxmox.Listing
	// hosts are the allowed ones that exist.
	hosts []string
	// vms has one entry for each of Want.VMs.
	vms  []vm
	jobs map[int][]proxmox.ReplicationJob
}

type vm struct {
	// VM has no Host if the cluster lists no such guest.
	proxmox.VM
	Identity
	container bool
	// settings is nil if the VM is missing, moving or on a host that is down.
	settings proxmox.Settings
	role     mark.Role
}

func observe(ctx context.Context, api *proxmox.Client, c Change) (*reconciler, error) {
	r := &reconciler{Change: c, api: api, vms: make([]vm, len(c.Want.VMs))}
	err := r.refresh(ctx)
	if err != nil {
		return nil, err
	}
	if r.listing, err = api.Listing(ctx); err != nil {
		return nil, err
	}
	for _, host := range r.listing.Hosts {
		if len(c.Want.Hosts) == 0 || slices.Contains(c.Want.Hosts, host.Name) {
			r.hosts = append(r.hosts, host.Name)
		}
	}
	group, reading := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, id := range c.Want.VMs {
		guest := r.listing.Guests[id]
		r.vms[i] = vm{VM: proxmox.VM{Host: guest.Host, ID: id}, container: guest.Container}
		if !guest.Container && r.listing.Online(guest.Host) {
			group.Go(func() error { return r.vms[i].read(reading, api) })
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return r, r.readJobs(ctx)
}

// refresh reads the HA configuration. A create looks for what any earlier one has left.
func (r *reconciler) refresh(ctx context.Context) (err error) {
	claim := r.Record.Claim
	if r.Before == nil {
		claim = ""
	}
	e, err := findEntries(ctx, r.api, r.Want.Name, claim)
	if err != nil {
		return err
	}
	// Terraform drops the private state, and the claim with it, when the provider dies in an update.
	if r.entries = e; r.Before != nil && claim == "" {
		r.Record.Claim = cmp.Or(e.claim(), mark.NewClaim())
	}
	return r.readJobs(ctx)
}

func (v *vm) read(ctx context.Context, api *proxmox.Client) error {
	config, err := api.VMConfig(ctx, v.VM)
	if proxmox.IsNotOnHost(err) || proxmox.IsHostDown(err) {
		return nil
	} else if err != nil {
		return err
	}
	v.settings, v.UUID, v.Name = config.Next, config.Next.UUID(), config.Next["name"]
	v.Cluster, v.role = mark.Membership(config.Next["description"], v.ID)
	return nil
}

// isJoining reports whether the VM is yet to be put under HA.
func (r *reconciler) isJoining(id int) bool {
	_, member := r.services[id]
	return !member
}

func (r *reconciler) locations() map[int]string {
	at := map[int]string{}
	for _, v := range r.vms {
		at[v.ID] = v.Host
	}
	return at
}

func (r *reconciler) record() Record {
	record := Record{Claim: r.Record.Claim, Members: map[int]Identity{}}
	for _, v := range r.vms {
		if record.Members[v.ID] = v.Identity; v.settings == nil {
			record.Members[v.ID] = r.Record.Members[v.ID]
		}
	}
	return record
}

// entries is the HA configuration, split into one group's and everybody else's.
type entries struct {
	config   *proxmox.HAConfig
	services map[int]proxmox.HAService
	// placements are each VM's group or node-affinity rule.
	placements   map[int]proxmox.HARule
	antiAffinity *proxmox.HARule
	foreign      []proxmox.HARule
}

// findEntries takes as the group's what carries its name and the claim, or any claim if that is empty.
func findEntries(ctx context.Context, api *proxmox.Client, name, claim string) (*entries, error) {
	config, err := api.HAConfig(ctx)
	if err != nil {
		return nil, err
	}
	owns := func(m entryMark) bool { return m.group == name && (claim == "" || m.claim == claim) }
	e := &entries{config: config, services: map[int]proxmox.HAService{}, placements: map[int]proxmox.HARule{}}
	for sid, service := range config.Services {
		if id, err := strconv.Atoi(strings.TrimPrefix(sid, "vm:")); err == nil && owns(parseMark(service.Comment)) {
			e.services[id] = service
		}
	}
	for _, rule := range config.Rules {
		m := parseMark(rule.Comment)
		// A copy made by hand has the mark too, but not the name. Migration only adds a prefix.
		named := strings.TrimPrefix(rule.Name, "ha-group-") == ruleName(name, m.vm) || rule.Name == ruleName(name, m.vm)
		switch {
		case !owns(m) || !named:
			e.foreign = append(e.foreign, rule)
		case m.vm == 0:
			e.antiAffinity = &rule
		default:
			e.placements[m.vm] = rule
		}
	}
	return e, nil
}

// claim is that of the group's first entry, or empty.
func (e *entries) claim() string {
	if ids := e.members(); len(ids) > 0 {
		return parseMark(e.services[ids[0]].Comment).claim
	}
	if rules := e.rules(); len(rules) > 0 {
		return parseMark(rules[0].Comment).claim
	}
	return ""
}

// ruleName names a VM's placement, or for 0 the rule that keeps the VMs apart.
func ruleName(group string, vm int) string {
	if vm == 0 {
		return group + "-apart"
	}
	return group + "-" + strconv.Itoa(vm)
}

func (e *entries) members() []int { return slices.Sorted(maps.Keys(e.services)) }

func (e *entries) placement(id int) *proxmox.HARule {
	if rule, ok := e.placements[id]; ok {
		return &rule
	}
	return nil
}

func (e *entries) rules() []proxmox.HARule {
	rules := lists.Map(slices.Sorted(maps.Keys(e.placements)), func(id int) proxmox.HARule { return e.placements[id] })
	if e.antiAffinity != nil {
		rules = append(rules, *e.antiAffinity)
	}
	return rules
}

// foreignRules returns others' rules that name a VM. A group is named by its members instead.
func (e *entries) foreignRules(id int) []proxmox.HARule {
	return slices.DeleteFunc(slices.Clone(e.foreign), func(r proxmox.HARule) bool {
		return r.Kind == proxmox.HAGroup || !slices.Contains(r.Services, proxmox.HAServiceID(id))
	})
}

// entryMark says in a comment whose resource, group or rule it is. Proxmox's migration renames a group
// but keeps its comment, so nothing is recognised by name.
type entryMark struct {
	group, claim string
	// vm is the one that a group or node-affinity rule was made for.
	vm int
	// order is the rotation that the VM was given, which outlasts failovers and edits by hand.
	order []string
}

var markText = regexp.MustCompile(`(?:^|\s)pve-k8s/v1 (\S+)`)

// String needs no escapes, which matters: Proxmox decodes them in a rule's comment but not in a group's.
func (m entryMark) String() string {
	text := "Managed by Terraform. pve-k8s/v1 ha=" + m.group + "&claim=" + m.claim
	if m.vm != 0 {
		text += "&vm=" + strconv.Itoa(m.vm)
	}
	if len(m.order) > 0 {
		text += "&order=" + strings.Join(m.order, ".")
	}
	return text
}

// parseMark returns the zero mark for a comment that has none.
func parseMark(comment string) entryMark {
	match := markText.FindStringSubmatch(comment)
	if match == nil {
		return entryMark{}
	}
	fields, _ := url.ParseQuery(match[1])
	m := entryMark{group: fields.Get("ha"), claim: fields.Get("claim")}
	m.vm, _ = strconv.Atoi(fields.Get("vm"))
	m.order = strings.FieldsFunc(fields.Get("order"), func(r rune) bool { return r == '.' })
	return m
}

// sameMark ignores what people have written around it.
func sameMark(a, b string) bool { return parseMark(a).String() == parseMark(b).String() }
