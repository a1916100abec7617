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
