package proxmox

import (
	"context"
	"maps"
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
