package template

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/pve/ownership"
	"terraform-provider-pve/internal/pve/seedupload"
)

// Stage is how far a copy is in its life.
type Stage string

// A copy is unfinished until a state is about to know of it, and retired while something still uses it.
const (
	Unfinished Stage = "unfinished"
	Ready      Stage = "ready"
	Retired    Stage = "retired"
)

// Mark says in a VM's description which template it is a copy of.
type Mark struct {
	// ID ties the mark to its VM: a clone carries it along, but under another id.
	ID            int
	Name, Content string
	// Owner is the id of the resource.
	Owner string
	Stage Stage
	// Pool is the one that we put it in, which the listing hides from a caller without Pool.Audit.
	Pool string
	// Hidden tells that the linked clones which keep a retired copy cannot be seen with our privileges.
	Hidden bool
	// Litter tells that files of the template may be left to delete.
	Litter bool
	// Uploads lists the preparation's seed images that could not be erased.
	Uploads seedupload.List
}

var markLine = regexp.MustCompile(`(?m)^pve-k8s-template/v1 (\S+)[ \t\r]*$`)

// ReadMark reports false for a VM that is not a copy of a template of ours.
func ReadMark(description string, id int) (Mark, bool) {
	match := markLine.FindStringSubmatch(description)
	if match == nil {
		return Mark{}, false
	}
	fields, err := url.ParseQuery(match[1])
	if err != nil || fields.Get("id") != strconv.Itoa(id) || fields.Get("owner") == "" {
		return Mark{}, false
	}
	m := Mark{ID: id, Name: fields.Get("name"), Content: fields.Get("content"), Owner: fields.Get("owner"), Stage: Stage(fields.Get("stage"))}
	m.fields().Read(fields)
	return m, true
}

func (m *Mark) fields() ownership.Fields {
	return ownership.Fields{
		Flags: map[string]*bool{"hidden": &m.Hidden, "litter": &m.Litter},
		Texts: map[string]*string{"pool": &m.Pool, "uploads": (*string)(&m.Uploads)},
	}
}

// in returns a description with this mark in place of any other.
func (m Mark) in(description string) string {
	fields := url.Values{"id": {strconv.Itoa(m.ID)}, "name": {m.Name}, "content": {m.Content}, "owner": {m.Owner}, "stage": {string(m.Stage)}}
	m.fields().Write(fields)
	// Trimming can bring an indented mark to the start of its line, where it would be read first.
	for description = strings.TrimSpace(description); markLine.MatchString(description); {
		description = strings.TrimSpace(markLine.ReplaceAllString(description, ""))
	}
	return strings.TrimSpace(description + "\n\npve-k8s-template/v1 " + fields.Encode())
}
