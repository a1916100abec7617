package mark

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestAMarkSurvivesAnyTextAroundIt(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	pieces := []string{"a", " ", "\n", "\r\n", "&", "=", "%", "é", "pve-k8s/v1 id=120&name=forged", "#"}
	text := func() string {
		var b strings.Builder
		for range random.IntN(8) {
			b.WriteString(pieces[random.IntN(len(pieces))])
		}
		return b.String()
	}
	for range 5000 {
		want := Node{ID: 120, Cluster: "prod", Name: "w-1", Role: Worker, Group: text(), Claim: NewClaim(), Stopped: random.IntN(2) == 0}
		if random.IntN(2) == 0 {
			want.Unfinished, want.Template = true, 9000
		}
		notes := NormalizeNotes(text())
		gotNotes, got := ReadNode(want.Description(notes)+"\n", 120)
		if got == nil || *got != want || gotNotes != notes {
			t.Fatalf("%q and %+v came back as %q and %+v", notes, want, gotNotes, got)
		}
	}
}

// Marks on users' VMs must open in every later release.
func TestTheFirstMarkFormatStillOpens(t *testing.T) {
	const description = "notes\n\npve-k8s/v1 claim=abc&cluster=prod&group=gpu+pool&id=120&kubernetes=1&name=prod-w-1&role=worker&later=1\nmore"
	notes, got := ReadNode(description, 120)
	want := Node{ID: 120, Cluster: "prod", Name: "prod-w-1", Role: Worker, Group: "gpu pool", Claim: "abc", OwnKubernetes: true}
	if got == nil || *got != want || notes != "notes\nmore" {
		t.Errorf("got %q and %+v", notes, got)
	}
	if _, copied := ReadNode(description, 121); copied != nil {
		t.Error("a copy of the VM under another id passes for the node")
	}
}

func TestTheUploadOfARebuildInTheFirstMarkFormatIsStillErased(t *testing.T) {
	_, got := ReadNode("pve-k8s/v1 id=120&roll=rebuild&down=1&host=pve2&upload=local%3Aimport%2Fpve-k8s_prod_w-1.raw", 120)
	if got == nil || got.Uploads != "pve2/local:import/pve-k8s_prod_w-1.raw" {
		t.Errorf("got %+v", got)
	}
}
