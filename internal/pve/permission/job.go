// Package permission knows which Proxmox privileges each change needs, and checks them before it is made.
//
// catalog.go lists each resource's jobs. A Checker (check.go) compares them with what the credentials
// hold, and gives the pveum commands that grant the rest (explain.go). report.go gathers those of a whole plan.
package permission

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Job is one thing that a resource does, and what it takes. The check and the guide's table both
// come from the jobs, so they cannot disagree.
type Job struct {
	// When says for the guide, and for an error, in which case it is needed: "Cloning".
	When string
	// Path is for the guide, with placeholders in capitals: /storage/STORAGE.
	Path string
	// Privileges are all needed. Within one, "A|B" is satisfied by either.
	Privileges []string
	// Optional says what is lost without it. Most such jobs are only in the guide. One that is checked never stops a plan.
	Optional string
}

// Need is a job on a real path.
type Need struct {
	Job
	// paths are alternatives. The first is where a missing privilege is to be granted.
	paths []string
	// bridge takes the place of paths until its zone is found. A VLAN follows after a slash.
	bridge string
}

// On puts the job on a path, or on any one of several. A last segment of * stands for a child
// that does not exist yet, such as the id of a new VM.
func (j Job) On(paths ...string) Need { return Need{Job: j, paths: paths} }

// Here is On for a job whose Path has no placeholder.
func (j Job) Here() Need { return j.On(j.Path) }

// Section is the jobs of one or more resources.
type Section struct {
	Title string
	Jobs  []Job
}

// Table renders a section for the guide.
func (s Section) Table() string {
	var b strings.Builder
	fmt.Fprintf(&b, "### %s\n\n| When | Path | Privileges |\n|---|---|---|\n", s.Title)
	for _, job := range s.Jobs {
		privileges := slices.Clone(job.Privileges)
		for i, privilege := range privileges {
			privileges[i] = "`" + strings.ReplaceAll(privilege, "|", "` or `") + "`"
		}
		when := job.When
		if job.Optional != "" {
			when += ". Optional: " + job.Optional
		}
		fmt.Fprintf(&b, "| %s | `%s` | %s |\n", when, job.Path, strings.Join(privileges, ", "))
	}
	return b.String()
}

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
