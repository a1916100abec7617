package addons

import (
	"strings"
	"testing"
)

// A byte's difference from what the module applies next would restart the add-on a second time.
func TestANewTokenChangesOnlyItsOwnEntry(t *testing.T) {
	east := Cluster{URL: "https://east/api2/json", TokenID: "a@pve!k8s-1", TokenSecret: "one", Region: "no"}
	west := Cluster{URL: "https://west/api2/json", TokenID: "a@pve!k8s-1", TokenSecret: "1e3", Region: "010"}
	isWest := func(c Cluster) bool { return c.URL == west.URL }
	old := Config(east, west)
	west.TokenID, west.TokenSecret = "a@pve!k8s-2", "1f0c7a52-0b7e-4c1d-9d55-2f3a4b5c6d7e"
	if got := FindEntry(old, isWest).WithToken(west.TokenID, west.TokenSecret); got != Config(east, west) {
		t.Errorf("got\n%swant\n%s", got, Config(east, west))
	}
	if got := FindEntry("features: {provider: capmox}\n"+old, isWest).WithToken("a", "b"); !strings.Contains(got, "capmox") {
		t.Errorf("the other settings are lost:\n%s", got)
	}
	for _, text := range []string{"", "[", "clusters: 1", "- clusters", Config(east)} {
		if FindEntry(text, isWest) != nil {
			t.Errorf("found an entry in %q", text)
		}
	}
}
