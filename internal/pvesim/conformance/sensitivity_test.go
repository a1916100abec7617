package conformance

import "testing"

func TestTheComparisonSeesKeysTypesAndTextsButNotWhatVaries(t *testing.T) {
	const recorded = `{"data": [{"id": "qemu/100", "type": "qemu", "name": "a", "maxmem": 1, "node": "pve1", "digest": "1"}]}`
	parse := func(text string) answer {
		a := answer{Status: 200, Reason: "OK"}
		if err := decode([]byte(text), &a.Body); err != nil {
			t.Fatal(err)
		}
		return a
	}
	for live, same := range map[string]bool{
		`{"data": [{"id": "qemu/100", "type": "qemu", "name": "b", "maxmem": 2, "node": "pve1", "digest": "2"}]}`:         true,
		`{"data": [{"id": "qemu/100", "type": "qemu", "name": "a", "maxmem": "1", "node": "pve1", "digest": "1"}]}`:       false,
		`{"data": [{"id": "qemu/100", "type": "qemu", "name": "a", "node": "pve1", "digest": "1"}]}`:                      false,
		`{"data": [{"id": "qemu/100", "type": "qemu", "name": "a", "maxmem": 1, "node": "pve2", "digest": "1"}]}`:         false,
		`{"data": [{"id": "qemu/100", "type": "qemu", "name": "a", "maxmem": 1, "node": "pve1", "digest": "1", "x": 1}]}`: false,
	} {
		if difference := differs(exchange{answer: parse(recorded)}, parse(live)); (difference == "") != same {
			t.Errorf("%s: the difference is %q", live, difference)
		}
	}
}
