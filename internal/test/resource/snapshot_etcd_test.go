package resource

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/pvesim/kubesim/etcd"
	"terraform-provider-pve/internal/test/testenv/await"
	"terraform-provider-pve/internal/test/testenv/expect"
	"terraform-provider-pve/internal/test/testenv/need"
)

func TestTheEtcdSnapshotRestoresTheKeysThatWereWritten(t *testing.T) {
	t.Parallel()
	w := startSnapshots(t)
	w.byHand(300)
	cluster, client := startEtcd(t)
	const keys = 20
	value := strings.Repeat("v", 50_000) // The stream then has many chunks.
	for i := range keys {
		_, err := client.Put(patiently(t), fmt.Sprint("/registry/", i), value)
		expect.NoError(t, err)
	}
	dir := t.TempDir()
	path := filepath.Join(dir, "etcd.db")
	expect.NoError(t, os.WriteFile(path, []byte("earlier"), 0o644))
	w.ws.Write(snapshotOf("[300]", fmt.Sprintf("etcd_snapshot_path = %q", path),
		fmt.Sprintf("etcd = { ca_certificate = %q, client_certificate = %q, client_key = %q, endpoints = [%q] }",
			cluster.CAFile, cluster.CertificateFile, cluster.KeyFile, cluster.Members[0].ClientURL)))

	w.Inject(pvesim.Fault{Method: http.MethodPost, Path: "/snapshot$", Times: 1, FailTask: "no space left on device"})
	w.ws.Try("apply").ExpectError("no space left on device")
	expect.Same(t, "the resources after a failed snapshot", w.ws.Addresses())
	if content, _ := os.ReadFile(path); string(content) != "earlier" {
		t.Fatal("a snapshot that failed replaced the earlier file")
	}
	w.ws.Apply()
	_, err := client.Put(patiently(t), "/registry/later", "x")
	expect.NoError(t, err)
	w.ws.Destroy()
	info, err := os.Stat(path)
	expect.NoError(t, err)
	if files, _ := os.ReadDir(dir); len(files) != 1 || info.Mode().Perm() != 0o600 {
		t.Errorf("the folder holds %v, and the snapshot has mode %s", files, info.Mode())
	}

	member := cluster.Members[0]
	member.Process.Kill()
	w.ws.Try("apply").ExpectError("etcd cannot be reached")
	w.expectSnapshots(0, 300)

	tool, err := daemon.Find("etcdutl")
	if found := err == nil; !found {
		if tool, found = need.System(t, "etcdctl"); !found {
			return
		}
	}
	expect.NoError(t, os.RemoveAll(cluster.DataDir(member)))
	restore := exec.CommandContext(patiently(t), tool, "snapshot", "restore", path, "--data-dir", cluster.DataDir(member), "--name", member.Name,
		"--initial-cluster", member.Name+"="+member.PeerURL, "--initial-advertise-peer-urls", member.PeerURL)
	if output, err := restore.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	expect.NoError(t, cluster.Run(member))
	restored, err := client.Get(patiently(t), "/registry/", clientv3.WithPrefix())
	expect.NoError(t, err)
	if len(restored.Kvs) != keys {
		t.Fatalf("the restored etcd has %d keys, want %d", len(restored.Kvs), keys)
	}
	for _, kv := range restored.Kvs {
		if string(kv.Value) != value {
			t.Errorf("%s has another value", kv.Key)
		}
	}
}

// patiently bounds one call, so that the CLI's runs in between use up none of its time.
func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), await.Patience)
	t.Cleanup(cancel)
	return ctx
}

func startEtcd(t *testing.T) (*etcd.Cluster, *clientv3.Client) {
	group, err := daemon.NewGroup("snapshot")
	expect.NoError(t, err)
	t.Cleanup(func() { _ = group.Close() })
	cluster, err := etcd.Start(t.Context(), group, "cp-0")
	expect.NoError(t, err)
	config, err := cluster.Authority.ClientTLS(cluster.Client)
	expect.NoError(t, err)
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{cluster.Members[0].ClientURL}, TLS: config, Logger: zap.NewNop()})
	expect.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return cluster, client
}
