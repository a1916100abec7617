package state

import (
	"cmp"
	"maps"
)

// Baseline is what a Record said of a boot disk while the node had it.
type Baseline struct {
	Template   string  `json:"template"`
	TemplateID string  `json:"template_id"`
	CloudInit  string  `json:"cloud_init"`
	Revision   string  `json:"revision,omitempty"`
	Recovered  bool    `json:"recovered,omitempty"`
	Version    string  `json:"version,omitempty"`
	Parts      Digests `json:"parts,omitempty"`
	Inputs     Digests `json:"inputs,omitempty"`
}

// ChangeDisk puts the baseline aside, and takes up that of the disk named built, if it is known.
func (r *Record) ChangeDisk(built string) {
	earlier := map[string]Baseline{} // Copies of a Record share the old map.
	maps.Copy(earlier, r.Earlier)
	if r.Template != "" {
		earlier[cmp.Or(r.Built, FirstDisk)] = Baseline{r.Template, r.TemplateID, r.CloudInit, r.Revision, r.Recovered, r.Version, r.Parts, r.Inputs}
	}
	b, known := earlier[built]
	if known {
		r.Recovered = b.Recovered
	}
	delete(earlier, built)
	r.Earlier, r.Built, r.Version = earlier, built, b.Version
	r.Template, r.TemplateID, r.CloudInit, r.Revision = b.Template, b.TemplateID, b.CloudInit, b.Revision
	r.Parts, r.Inputs = b.Parts, b.Inputs
}

// FirstDisk stands in the mark for the disk that a node was created with, once a rollback has
// brought that back. No configuration has it as its target: Record.Earlier tells what it was built from.
const FirstDisk = "first"
