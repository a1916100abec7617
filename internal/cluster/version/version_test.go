package version

import "testing"

func TestBuildsCountOnlyWhereBothVersionsNameOne(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want int
	}{
		{"1.34.3", "v1.34.3-eks-0a1b2c", 0},
		{"1.9.10", "1.10.9", -1},
		{"1.34.10", "1.34.9+k3s2", 1},
		{"1.34.3+k3s2", "1.34.3", 0},
		{"1.34.3+k3s2", "v1.34.3+k3s10", -1},
		{"1.34.3+k3s2", "v1.34.3+rke2r1", 0},
	} {
		a, okA := Parse(c.a)
		b, okB := Parse(c.b)
		if !okA || !okB || a.Compare(b) != c.want || b.Compare(a) != -c.want || Same(c.a, c.b) != (c.want == 0) {
			t.Errorf("%s against %s: got %d, want %d", c.a, c.b, a.Compare(b), c.want)
		}
	}
	if Same("", "") {
		t.Error("two texts that are no versions are the same version")
	}
}

func TestAKubeletMayBeThreeMinorVersionsBehindAndNeverAhead(t *testing.T) {
	server, _ := Parse("1.34.3+k3s1")
	for text, want := range map[string]struct{ ahead, behind bool }{
		"1.34.3+k3s2": {}, "1.31.0": {}, "1.34.4": {ahead: true}, "1.35.0": {ahead: true}, "1.30.9": {behind: true},
	} {
		kubelet, _ := Parse(text)
		if kubelet.Ahead(server) != want.ahead || kubelet.TooFarBehind(server) != want.behind || kubelet.String() != text {
			t.Errorf("%s, read as %s: want %+v", text, kubelet, want)
		}
	}
}
