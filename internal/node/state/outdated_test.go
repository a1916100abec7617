package state

import (
	"encoding/json"
	"strings"
	"testing"

	"terraform-provider-pve/internal/node/spec"
)

func TestWhyANodeIsOutdated(t *testing.T) {
	plain := spec.Node{Template: "old", CloudInit: spec.CloudInit{UserData: spec.Document{Text: "hunter2"}}}
	plain.Bootstrap.Version = "1.33.5"
	revised := plain
	revised.CloudInit.Revision, revised.CloudInit.RevisionInputs = "1", map[string]string{"kubernetes_version": "1.33.5", "user_data": "hunter2"}
	inputs := func(version string, inputs map[string]string) func(*Node) {
		return func(n *Node) {
			n.Spec.Bootstrap.Version, n.Spec.CloudInit.Revision, n.Spec.CloudInit.RevisionInputs = version, "2", inputs
		}
	}
	released := func(edit func(*Node)) func(*Node) {
		return func(n *Node) {
			edit(n)
			n.Record.Parts, n.Record.Inputs = nil, nil
		}
	}
	newKeys := func(n *Node) { n.Spec.CloudInit.SSHKeys = []string{"key"} }
	upgrade := inputs("1.34.3", map[string]string{"kubernetes_version": "1.34.3", "user_data": "hunter2"})
	otherInputs := inputs("1.33.5", map[string]string{"kubernetes_version": "1.33.5", "labels": "a=b"})
	for _, c := range []struct {
		built spec.Node
		edit  func(*Node)
		want  string
	}{
		{plain, func(*Node) {}, ""},
		{plain, newKeys, "ssh_keys changed"},
		{spec.Node{Template: "old"}, newKeys, "ssh_keys changed"},
		{plain, func(n *Node) { n.Spec.Template, n.Spec.CloudInit.UserData.Text = "new", "other" }, "the image changed (template old, wanted new); user_data changed"},
		{plain, func(n *Node) { n.Record.ChangeDisk("unknown") }, "what its boot disk was built from is not known"},
		{plain, released(newKeys), "the first-boot data changed"},
		{revised, newKeys, ""},
		{plain, func(n *Node) { n.Spec.Template = "old@1d03241d8078" }, "the image changed (template old was built anew)"},
		{revised, upgrade, "Kubernetes 1.33.5, wanted 1.34.3"},
		{revised, otherInputs, "labels, user_data changed"},
		{revised, inputs("1.33.5", nil), "cloud_init.revision changed"},
		{revised, released(upgrade), "Kubernetes 1.33.5, wanted 1.34.3"},
		{revised, released(otherInputs), "the first-boot data changed"},
		{revised, func(n *Node) { // A rollback to the first disk.
			otherInputs(n)
			n.Record.ChangeDisk("second")
			n.Record.SetBuiltFrom(n.Spec, "")
			n.Record.ChangeDisk(FirstDisk)
		}, "labels, user_data changed"},
	} {
		n := Node{Spec: c.built, Record: NewRecord()}
		n.Record.Key = "fixed"
		n.Record.SetBuiltFrom(n.Spec, "")
		if stored, _ := json.Marshal(n.Record); strings.Contains(string(stored), "hunter2") {
			t.Errorf("the record holds the user data: %s", stored)
		}
		if c.edit(&n); n.OutdatedReason() != c.want {
			t.Errorf("got %q, want %q", n.OutdatedReason(), c.want)
		}
	}
}
