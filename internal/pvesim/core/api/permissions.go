package api

import (
	"regexp"
	"strings"

	"terraform-provider-pve/internal/pvesim/core/acl"
	"terraform-provider-pve/internal/pvesim/core/reply"
)

// Permission is the check that a route declares.
type Permission func(*Call) error

var placeholder = regexp.MustCompile(`\{\w+\}`)

// Needs demands any one of the privileges on a path, whose {placeholders} are parameters.
func Needs(path string, privileges ...string) Permission {
	return func(c *Call) error {
		return c.Require(placeholder.ReplaceAllStringFunc(path, func(name string) string {
			return c.Text(strings.Trim(name, "{}"))
		}), privileges...)
	}
}

func OnVM(privileges ...string) Permission { return Needs("/vms/{vmid}", privileges...) }

func AllOf(checks ...Permission) Permission {
	return func(c *Call) error {
		for _, check := range checks {
			if err := check(c); err != nil {
				return err
			}
		}
		return nil
	}
}

// MayAllocate lets a user take the id in the named parameter, directly or through a pool.
func MayAllocate(name string) Permission {
	return func(c *Call) error {
		if c.May("/vms/"+c.Text(name), "VM.Allocate") || (c.Has("pool") && c.May("/pool/"+c.Text("pool"), "VM.Allocate")) {
			return nil
		}
		return reply.Forbidden()
	}
}

// RootOnlyParams refuses parameters that not even a token of root may pass.
func (c *Call) RootOnlyParams(names ...string) error {
	for _, name := range names {
		if value := c.Text(name); value != "" && value != "0" && c.User != acl.Root {
			return reply.BadParam(name, "Only root may use this option.")
		}
	}
	return nil
}

// CheckPoolParam refuses a new VM's unknown pool, which Proxmox does with a 403.
func (c *Call) CheckPoolParam() error {
	if _, err := c.FindPool(c.Text("pool")); err != nil && c.Has("pool") {
		return reply.Forbidden(err.Error())
	}
	return nil
}

// OnlyRoot is what an operation that declares no permission asks for. Root itself is never asked.
func OnlyRoot(*Call) error { return reply.Forbidden("user != root@pam") }
