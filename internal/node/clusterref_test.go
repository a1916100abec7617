package node

import "testing"

func TestANamesakesVMsAreNotTheClustersOwn(t *testing.T) {
	t.Parallel()
	ours := ClusterRef{"prod", "a"}
	living := []resident{{}, {mark: &mark{Cluster: "prod", ClusterID: "b"}}}
	for name, c := range map[string]struct {
		cluster                ClusterRef
		mark                   *mark
		counts, owns, inherits bool
	}{
		"the same id":                  {ours, &mark{Cluster: "prod", ClusterID: "a"}, true, true, true},
		"no mark":                      {ours, nil, false, false, false},
		"another name":                 {ours, &mark{Cluster: "test", ClusterID: "a", Unfinished: true}, false, false, false},
		"a namesake":                   {ours, &mark{Cluster: "prod", ClusterID: "b"}, false, false, false},
		"a namesake's unfinished VM":   {ours, &mark{Cluster: "prod", ClusterID: "b", Unfinished: true}, false, false, false},
		"a killed first apply's VM":    {ours, &mark{Cluster: "prod", ClusterID: "c", Unfinished: true}, false, false, true},
		"a mark without an id":         {ours, &mark{Cluster: "prod"}, true, false, true},
		"a state without an id":        {ClusterRef{Name: "prod"}, &mark{Cluster: "prod", ClusterID: "b"}, true, false, true},
		"a state and mark without one": {ClusterRef{Name: "prod"}, &mark{Cluster: "prod"}, true, true, true},
	} {
		got := [3]bool{c.cluster.counts(c.mark), c.cluster.owns(c.mark), c.cluster.inherits(c.mark, living)}
		if want := [3]bool{c.counts, c.owns, c.inherits}; got != want {
			t.Errorf("%s: counts, owns and inherits are %v, want %v", name, got, want)
		}
	}
}
