package inventory

import (
	"testing"

	"terraform-provider-pve/internal/pve/mark"
)

func TestAClusterOfTheSameNameIsAnotherCluster(t *testing.T) {
	t.Parallel()
	ours := mark.Cluster{Name: "prod", ID: "a"}
	living := []Guest{{}, {Mark: &mark.Node{Cluster: "prod", ClusterID: "b"}}}
	for name, c := range map[string]struct {
		cluster                mark.Cluster
		mark                   *mark.Node
		counts, owns, inherits bool
	}{
		"the same id":                  {ours, &mark.Node{Cluster: "prod", ClusterID: "a"}, true, true, true},
		"no mark":                      {ours, nil, false, false, false},
		"another name":                 {ours, &mark.Node{Cluster: "test", ClusterID: "a", Unfinished: true}, false, false, false},
		"another id":                   {ours, &mark.Node{Cluster: "prod", ClusterID: "b"}, false, false, false},
		"another id, unfinished VM":    {ours, &mark.Node{Cluster: "prod", ClusterID: "b", Unfinished: true}, false, false, false},
		"a killed first apply's VM":    {ours, &mark.Node{Cluster: "prod", ClusterID: "c", Unfinished: true}, false, false, true},
		"a mark without an id":         {ours, &mark.Node{Cluster: "prod"}, true, false, true},
		"a state without an id":        {mark.Cluster{Name: "prod"}, &mark.Node{Cluster: "prod", ClusterID: "b"}, true, false, true},
		"a state and mark without one": {mark.Cluster{Name: "prod"}, &mark.Node{Cluster: "prod"}, true, true, true},
	} {
		got := [3]bool{c.cluster.Includes(c.mark), c.cluster.Owns(c.mark), BelongsToCreate(c.cluster, c.mark, living)}
		if want := [3]bool{c.counts, c.owns, c.inherits}; got != want {
			t.Errorf("%s: counts, owns and inherits are %v, want %v", name, got, want)
		}
	}
}
