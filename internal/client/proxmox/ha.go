package proxmox

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// HAConfig is what the cluster's HA manager has been told.
type HAConfig struct {
	// UsesGroups holds on Proxmox 8, and on 9 until it has migrated the groups.
	UsesGroups bool
	// Services are by service id, such as vm:100.
	Services map[string]HAService
	// Rules are the groups while UsesGroups holds.
	Rules []HARule
}

// HAService puts one guest under HA.
type HAService struct {
	State, Comment          string
	MaxRestart, MaxRelocate int
	// Group is used with groups, and Failback with rules.
	Group    string
	Failback bool
}

// HAKind tells the sorts of HARule apart.
type HAKind string

// The kinds that we make. All but HAGroup are Proxmox 9's.
const (
	HAGroup        HAKind = "group"
	HANodeAffinity HAKind = "node-affinity"
	HAApart        HAKind = "negative"
)

// HARule is a rule, or the group that preceded it.
type HARule struct {
	Name, Comment string
	Kind          HAKind
	// Services is sorted. A group's members name the group themselves, so there it is only read.
	Services []string
	// Priorities are by host. The highest is preferred.
	Priorities map[string]int
	Strict     bool
	// Failback is a group's. With rules each service has its own.
	Failback bool
	Disabled bool
	// Errors are Proxmox's reasons for not enforcing the rule.
	Errors []string
}

// HAServiceID names a VM to the HA manager.
func HAServiceID(vmID int) string { return "vm:" + strconv.Itoa(vmID) }

// HAConfig probes for groups, since a host's version does not say whether they have been migrated.
func (c *Client) HAConfig(ctx context.Context) (*HAConfig, error) {
	var rows []haRuleRow
	err := c.Get(ctx, Path("cluster", "ha", "groups"), nil, &rows)
	config := &HAConfig{UsesGroups: err == nil}
	if Says(err, "migrated to rules") {
		err = c.Get(ctx, Path("cluster", "ha", "rules"), nil, &rows)
	}
	if err != nil {
		return nil, err
	}
	if config.Services, err = c.haServices(ctx); err != nil {
		return nil, err
	}
	ids := slices.Sorted(maps.Keys(config.Services))
	for _, row := range rows {
		rule := row.rule()
		for _, id := range ids {
			if config.UsesGroups && config.Services[id].Group == rule.Name {
				rule.Services = append(rule.Services, id)
			}
		}
		config.Rules = append(config.Rules, rule)
	}
	slices.SortFunc(config.Rules, func(a, b HARule) int { return strings.Compare(a.Name, b.Name) })
	return config, nil
}

func (c *Client) haServices(ctx context.Context) (map[string]HAService, error) {
	var rows []struct {
		SID, State, Comment, Group Text
		Failback                   *Bool
		MaxRestart                 Text `json:"max_restart"`
		MaxRelocate                Text `json:"max_relocate"`
	}
	err := c.Get(ctx, Path("cluster", "ha", "resources"), nil, &rows)
	services := make(map[string]HAService, len(rows))
	for _, row := range rows {
		services[string(row.SID)] = HAService{
			State: string(row.State), Comment: string(row.Comment), Group: string(row.Group),
			MaxRestart: number(string(row.MaxRestart), 1), MaxRelocate: number(string(row.MaxRelocate), 1),
			Failback: row.Failback == nil || bool(*row.Failback),
		}
	}
	return services, err
}

type haRuleRow struct {
	Group, Rule, Affinity, Comment, Nodes, Resources Text
	Restricted, Strict, NoFailback, Disable          Bool
	Errors                                           map[string][]string
}

func (row haRuleRow) rule() HARule {
	rule := HARule{
		Name: string(row.Rule), Kind: HANodeAffinity, Comment: string(row.Comment), Priorities: map[string]int{},
		Strict: bool(row.Strict || row.Restricted), Disabled: bool(row.Disable),
	}
	switch {
	case row.Group != "":
		rule.Name, rule.Kind, rule.Failback = string(row.Group), HAGroup, !bool(row.NoFailback)
	case row.Nodes == "":
		rule.Kind = HAKind(row.Affinity)
	}
	comma := func(r rune) bool { return r == ',' }
	rule.Services = slices.Sorted(strings.FieldsFuncSeq(string(row.Resources), comma))
	for entry := range strings.FieldsFuncSeq(string(row.Nodes), comma) {
		host, priority, _ := strings.Cut(entry, ":")
		rule.Priorities[host] = number(priority, 0)
	}
	for _, option := range slices.Sorted(maps.Keys(row.Errors)) {
		rule.Errors = append(rule.Errors, row.Errors[option]...)
	}
	return rule
}

func (s HAService) form() url.Values {
	form := url.Values{"comment": {s.Comment}, "max_restart": {strconv.Itoa(s.MaxRestart)}, "max_relocate": {strconv.Itoa(s.MaxRelocate)}}
	if s.Group != "" {
		form.Set("group", s.Group)
	} else {
		form.Set("failback", Flag(s.Failback))
	}
	return form
}

// CreateHAService fails if the guest is under HA already. The manager then brings it into s.State.
func (c *Client) CreateHAService(ctx context.Context, id string, s HAService) error {
	form := s.form()
	form.Set("sid", id)
	form.Set("state", s.State)
	return c.Post(ctx, Path("cluster", "ha", "resources"), form, nil)
}

// UpdateHAService leaves the state alone, which every start and stop rewrites.
func (c *Client) UpdateHAService(ctx context.Context, id string, s HAService) error {
	return c.Put(ctx, Path("cluster", "ha", "resources", id), s.form(), nil)
}

// DeleteHAService leaves the guest as it is. Unless keepInRules, Proxmox also takes it out of every rule.
func (c *Client) DeleteHAService(ctx context.Context, id string, keepInRules bool) error {
	var form url.Values
	if keepInRules {
		form = url.Values{"purge": {"0"}}
	}
	err := c.Delete(ctx, Path("cluster", "ha", "resources", id), form, nil)
	// Early releases of 9 never purge, and do not know the parameter.
	if refusal := new(APIError); keepInRules && errors.As(err, &refusal) && refusal.Params["purge"] != "" {
		return c.DeleteHAService(ctx, id, false)
	}
	if Says(err, "not HA managed") {
		return nil
	}
	return err
}

func (r HARule) collection() string {
	if r.Kind == HAGroup {
		return "groups"
	}
	return "rules"
}

func (r HARule) form() url.Values {
	var nodes []string
	for _, host := range slices.Sorted(maps.Keys(r.Priorities)) {
		nodes = append(nodes, strings.TrimSuffix(host+":"+strconv.Itoa(r.Priorities[host]), ":0"))
	}
	hosts, services := []string{strings.Join(nodes, ",")}, []string{strings.Join(r.Services, ",")}
	switch r.Kind {
	case HAGroup:
		return url.Values{"comment": {r.Comment}, "nodes": hosts, "restricted": {Flag(r.Strict)}, "nofailback": {Flag(!r.Failback)}}
	case HANodeAffinity:
		return url.Values{"comment": {r.Comment}, "type": {"node-affinity"}, "resources": services, "nodes": hosts, "strict": {Flag(r.Strict)}}
	default:
		return url.Values{"comment": {r.Comment}, "type": {"resource-affinity"}, "resources": services, "affinity": {string(r.Kind)}}
	}
}

// CreateHARule fails if the name is taken. A rule's services must exist, a group's need not.
func (c *Client) CreateHARule(ctx context.Context, r HARule) error {
	form := r.form()
	form.Set(strings.TrimSuffix(r.collection(), "s"), r.Name)
	return c.Post(ctx, Path("cluster", "ha", r.collection()), form, nil)
}

// UpdateHARule also enables a rule that was disabled.
func (c *Client) UpdateHARule(ctx context.Context, r HARule) error {
	form := r.form()
	if r.Kind != HAGroup {
		form.Set("delete", "disable") // Proxmox ignores disable=0.
	}
	return c.Put(ctx, Path("cluster", "ha", r.collection(), r.Name), form, nil)
}

// DeleteHARule succeeds for one that is not there, and fails for a group that has members.
func (c *Client) DeleteHARule(ctx context.Context, r HARule) error {
	return c.Delete(ctx, Path("cluster", "ha", r.collection(), r.Name), nil, nil)
}

// VMHAState is what the HA manager is doing with a VM, which lags behind what it has been asked
// for. It is empty for a VM that HA leaves alone: one without an entry, or whose entry is ignored.
type VMHAState string

// The states that callers tell apart. In any other, the manager is in the middle of something.
const (
	VMHAStarted  VMHAState = "started"
	VMHAStopping VMHAState = "request_stop"
	VMHAStopped  VMHAState = "stopped" // also of an entry that is disabled
	VMHAError    VMHAState = "error"
	// VMHAFrozen is a VM that HA neither starts nor stops, while HA is disarmed or its host's part of it restarts.
	VMHAFrozen VMHAState = "freeze"
	// VMHAQueued is an entry that the manager has not seen yet.
	VMHAQueued VMHAState = "queued"
)

// Managed tells that starting, stopping and migrating only queue a request.
func (s VMHAState) Managed() bool { return s != "" }

// Moving tells that the VM is on its way to another host.
func (s VMHAState) Moving() bool {
	return s == "migrate" || s == "relocate" || s == "request_start_balance"
}

// Starts tells that HA starts the VM if it is off, or may once it has found it a host.
func (s VMHAState) Starts() bool {
	return s == VMHAStarted || s == "request_start" || s == "fence" || s == "recovery" || s.Moving()
}

type vmHARow struct {
	Managed Bool
	State   VMHAState
}

func (r vmHARow) state() VMHAState {
	switch {
	case !bool(r.Managed):
		return ""
	case r.State == "":
		return VMHAQueued
	}
	return r.State
}

// DisableVMHA is the only way out of the error state. HA then stops the VM.
func (c *Client) DisableVMHA(ctx context.Context, id int) error {
	return c.Put(ctx, Path("cluster", "ha", "resources", HAServiceID(id)), url.Values{"state": {"disabled"}}, nil)
}

// HAStartQueued tells whether a VM that HA has stopped is asked to run again, which its state shows
// only from the manager's next round. Without Sys.Audit on /, that is a guess from the VM's tasks.
func (c *Client) HAStartQueued(ctx context.Context, vm VM) (queued, sure bool, err error) {
	var entry struct{ State Text }
	switch err := c.Get(ctx, Path("cluster", "ha", "resources", HAServiceID(vm.ID)), nil, &entry); {
	case err == nil:
		return entry.State == "" || entry.State == "started" || entry.State == "enabled", true, nil
	case Says(err, "no such resource"):
		return false, true, nil
	case !IsForbidden(err):
		return false, false, err
	}
	var newestFirst []struct{ Type Text }
	err = c.Get(ctx, Path("nodes", vm.Host, "tasks"), url.Values{"vmid": {strconv.Itoa(vm.ID)}, "source": {"all"}}, &newestFirst)
	for _, task := range newestFirst {
		switch task.Type {
		case "hastart":
			return true, false, nil
		case "hastop", "qmstart", "qmshutdown", "qmstop":
			return false, false, nil
		}
	}
	return false, false, err
}
