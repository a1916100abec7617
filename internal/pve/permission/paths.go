package permission

import (
	"slices"
	"strconv"
)

// VMPaths returns the paths through which a VM may be governed. The id is 0 for one that is yet to be made.
func VMPaths(pool string, id int) []string {
	own := "/vms/*"
	if id != 0 {
		own = "/vms/" + strconv.Itoa(id)
	}
	if pool == "" {
		return []string{own}
	}
	return []string{"/pool/" + pool, own}
}

// Within reports whether another job's privileges include all of this one's.
func (j Job) Within(other Job) bool {
	return !slices.ContainsFunc(j.Privileges, func(privilege string) bool { return !slices.Contains(other.Privileges, privilege) })
}
