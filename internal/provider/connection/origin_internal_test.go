package connection

import "testing"

func TestAResourceIsUsedOnlyInTheProxmoxThatItBelongsTo(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		identity, recorded, accepted string
		proven                       bool
		evidence                     Evidence
		record                       string
		refused                      bool
	}{
		"the recorded one, and its object is gone": {identity: "a", recorded: "a", evidence: Absent, record: "a"},
		"another":                               {identity: "b", recorded: "a", record: "a", refused: true},
		"another that has a copy of its object": {identity: "b", recorded: "a", proven: true, evidence: Proven, record: "a", refused: true},
		"another that is accepted":              {identity: "b", recorded: "a", accepted: "b", record: "b"},
		"a third while another is accepted":     {identity: "c", recorded: "a", accepted: "b", record: "a", refused: true},
		"no record, and its object":             {identity: "a", evidence: Proven, record: "a"},
		"no record, and a namesake":             {identity: "a", evidence: Unsure},
		"no record, and nothing":                {identity: "a", evidence: Absent, refused: true},
		"no record, and another's proof":        {identity: "a", proven: true, evidence: Absent, record: "a"},
		"no identity, and its object":           {recorded: "a", evidence: Proven, record: "a"},
		"no identity, and nothing":              {recorded: "a", evidence: Absent, record: "a", refused: true},
		"no identity, which is accepted":        {recorded: "a", accepted: unidentified, evidence: Absent, record: "a"},
	} {
		var o origin
		o.proven.Store(c.proven)
		record, err := o.check(c.identity, c.recorded, c.accepted, func() (Evidence, error) { return c.evidence, nil })
		if record != c.record || (err != nil) != c.refused {
			t.Errorf("%s: it records %q with the error %v", name, record, err)
		}
	}
}
