package pvesim

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim/acl"
)

// permission is the check that a route declares.
type permission func(*call) error

// may reports whether the user holds any of the privileges on the path.
func (j *job) may(path string, privileges ...string) bool {
	held := j.access.Privileges(j.user, path)
	return j.user == acl.Root || slices.ContainsFunc(privileges, func(privilege string) bool {
		_, ok := held[privilege]
		return ok
	})
}

// require demands any one of the privileges.
func (j *job) require(path string, privileges ...string) error {
	if j.may(path, privileges...) {
		return nil
	}
	return forbidden(acl.CleanPath(path), strings.Join(privileges, "|"))
}

func vmACLPath(id int) string { return fmt.Sprintf("/vms/%d", id) }

// requireOnVM also accepts the privilege on the pool that a new VM is about to join.
func (j *job) requireOnVM(id int, pool string, privileges ...string) error {
	if pool != "" && j.may("/pool/"+pool, privileges...) {
		return nil
	}
	return j.require(vmACLPath(id), privileges...)
}

// grantPrivileges lists what lets a user hand out rights on a path.
func grantPrivileges(path string) []string {
	for prefix, privilege := range map[string]string{"/storage/": "Datastore.Allocate", "/vms/": "VM.Allocate", "/pool/": "Pool.Allocate"} {
		if strings.HasPrefix(path, prefix) {
			return []string{"Permissions.Modify", privilege}
		}
	}
	return []string{"Permissions.Modify"}
}

var placeholder = regexp.MustCompile(`\{\w+\}`)

// needs demands any one of the privileges on a path, whose {placeholders} are parameters.
func needs(path string, privileges ...string) permission {
	return func(c *call) error {
		return c.require(placeholder.ReplaceAllStringFunc(path, func(name string) string {
			return c.text(strings.Trim(name, "{}"))
		}), privileges...)
	}
}

func onVM(privileges ...string) permission { return needs("/vms/{vmid}", privileges...) }

func allOf(checks ...permission) permission {
	return func(c *call) error {
		for _, check := range checks {
			if err := check(c); err != nil {
				return err
			}
		}
		return nil
	}
}

// mayAllocate lets a user take the id in the named parameter, directly or through a pool.
func mayAllocate(name string) permission {
	return func(c *call) error {
		if c.may("/vms/"+c.text(name), "VM.Allocate") || (c.has("pool") && c.may("/pool/"+c.text("pool"), "VM.Allocate")) {
			return nil
		}
		return forbidden()
	}
}

// rootOnly refuses parameters that not even a token of root may pass.
func (c *call) rootOnly(names ...string) error {
	for _, name := range names {
		if value := c.text(name); value != "" && value != "0" && c.user != acl.Root {
			return badParam(name, "Only root may use this option.")
		}
	}
	return nil
}
