package node_test

import (
	"testing"
	"time"

	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/cluster/drain"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/test/inprocess/nodes"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

// startCluster is start with a real Kubernetes that the VMs join.
func startCluster(t *testing.T) (*kubeenv.Cluster, *testenv.Sim, *nodes.State) {
	t.Parallel()
	k := kubeenv.Start(t)
	sim := testenv.Start(t, testenv.WithKubernetes(k))
	s := nodes.NewState(t, sim)
	var err error
	s.Kubernetes, err = kube.New(kube.Access{ConfigPath: k.KubeconfigFile()})
	expect.NoError(t, err)
	return k, sim, s
}

func nodeName(name string) edit { return func(n *spec.Node) { n.NodeName = name } }

func stopped(n *spec.Node) { n.Started = false }

func TestANodeThatIsGoneOrAnotherMachinesIsNoObstacle(t *testing.T) {
	k, sim, s := startCluster(t)
	k.Boot("theirs")
	s.Apply(single(nodeName("theirs"), stopped), named("never", stopped))
	s.Destroy().ExpectWarning("Node theirs was left alone")
	expect.Same(t, "the VMs", sim.API.VMNames())
	expect.Equal(t, "the other machine's Node being in service", k.Ready("theirs") && !k.Node("theirs").Spec.Unschedulable, true)
}

func TestANodeRegisteredUnderAnotherNameIsStillDrained(t *testing.T) {
	k, sim, s := startCluster(t)
	s.Apply(single(nodeName("n-1.example.test")))
	k.AwaitReady("n-1")
	k.Deployment("db", 1)
	k.Budget("db", 1)
	s.Drain.Timeout = 100 * time.Millisecond
	s.TryApply().ExpectWarning("is registered as n-1").ExpectError("Node n-1 could not be drained")
	k.DeleteBudget("db")
	s.Drain.Timeout = drain.DefaultTimeout
	s.Destroy()
	expect.Same(t, "the Nodes and VMs", append(k.NodeNames(), sim.API.VMNames()...))
}
