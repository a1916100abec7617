package etcd

import (
	"testing"
	"time"

	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	etcdsim "terraform-provider-pve/internal/pvesim/kubesim/etcd"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestAnElectionIsNotTakenForALostQuorum(t *testing.T) {
	group, err := daemon.NewGroup("election")
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, group.Close()) })
	cluster, err := etcdsim.Start(t.Context(), group, "a", "b", "c")
	expect.NoError(t, err)
	a, b, c := cluster.Members[0], cluster.Members[1], cluster.Members[2]
	client, err := New(Access{
		CACertificate: cluster.CAFile, ClientCertificate: cluster.CertificateFile, ClientKey: cluster.KeyFile,
		Endpoints: []string{a.ClientURL, b.ClientURL, c.ClientURL},
	}, nil)
	expect.NoError(t, err)
	client.electionTimeout = time.Hour // A slow machine may take any time to elect.

	b.Process.Kill()
	c.Process.Kill()
	await.For(t, "a to lose its leader", func() bool {
		all, err := client.Members(t.Context())
		return err == nil && len(all.Unhealthy()) == 3
	})
	// b answers before the two have a leader, unless this process stalls.
	expect.NoError(t, cluster.Run(b))
	await.For(t, "b to answer", func() bool { return client.statuses(t.Context(), []string{b.ClientURL})[0].err == nil })
	all, err := client.Members(t.Context())
	expect.NoError(t, err)
	expect.Equal(t, "the members that are down", all.Unhealthy().String(), "c (down)")
}
