package etcd_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/pvesim/kubesim/etcd"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestThreeMembersFormOneClusterThatWantsACertificate(t *testing.T) {
	group, err := daemon.NewGroup("etcd-test")
	must(t, err)
	defer group.Close()
	cluster, err := etcd.Start(t.Context(), group, "cp-1", "cp-2", "cp-3")
	must(t, err)
	config, err := cluster.Authority.ClientTLS(cluster.Client)
	must(t, err)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
	url := cluster.Members[2].ClientURL + "/v3/cluster/member/list"

	resp, err := client.Post(url, "application/json", http.NoBody)
	must(t, err)
	defer resp.Body.Close()
	var list struct{ Members []struct{ Name string } }
	must(t, json.NewDecoder(resp.Body).Decode(&list))
	if len(list.Members) != 3 {
		t.Errorf("members: %v", list.Members)
	}

	config.Certificates = nil
	if resp, err := client.Post(url, "application/json", http.NoBody); err == nil {
		resp.Body.Close()
		t.Errorf("without a certificate: %s", resp.Status)
	}
}
