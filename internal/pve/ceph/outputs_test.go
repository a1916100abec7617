package ceph

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"
)

func TestMonitorsArePlainAndPreferProtocolOne(t *testing.T) {
	for addrvec, want := range map[string]string{
		`{"type":"v2","addr":"192.0.2.1:3300"},{"type":"v1","addr":"192.0.2.1:6789"}`:           "192.0.2.1:6789",
		`{"type":"v2","addr":"[2001:db8::1]:3300"},{"type":"v1","addr":"[2001:db8::1]:6789/0"}`: "[2001:db8::1]:6789",
		`{"type":"v2","addr":"192.0.2.1:3300"}`:                                                 "192.0.2.1:3300",
	} {
		var dump monitorMap
		output := "Welcome\n[lab] {motd}\n\n" + `{"fsid":"f","mons":[{"public_addrs":{"addrvec":[` + addrvec + "]}}]}\n"
		if err := decode([]byte(output), &dump, "ceph mon dump"); err != nil {
			t.Fatal(err)
		}
		got, err := dump.addresses()
		if err != nil || !slices.Equal(got, []string{want}) {
			t.Errorf("got %q, %v; want %s", got, err, want)
		}
		if _, told := (CSI{Monitors: got}).parameters()["mapOptions"]; told != strings.HasSuffix(want, ":3300") {
			t.Errorf("for %s, mapOptions is set: %v", want, told)
		}
	}
}

func TestBrokenOutputIsNotQuoted(t *testing.T) {
	var clients []Client
	if err := decode([]byte(`[{"key":"the-secret"`), &clients, "ceph auth get"); err == nil || strings.Contains(err.Error(), "the-secret") {
		t.Errorf("got %v, want an error without the key", err)
	}
}

// The reader is Kubernetes's, which takes more words for booleans and numbers than the writer's YAML does.
func TestNamesStayTextInYAML(t *testing.T) {
	for _, name := range []string{"true", "no", "y", "null", "010", "1e3", "0x1f", "1_000", "2026-01-01", "a: b", "x\n---\nkind: Pod", "*a", "#", `'"`} {
		csi := CSI{FSID: name, Pool: name, UserID: name, Key: name, Namespace: name, Monitors: []string{"[2001:db8::1]:6789"}, Class: StorageClass{Name: name}}
		manifests, err := csi.Manifests()
		if err != nil {
			t.Fatal(err)
		}
		values, err := csi.HelmValues()
		if err != nil {
			t.Fatal(err)
		}
		var read struct {
			StringData, Parameters, Secret, StorageClass map[string]any
			CSIConfig                                    []struct{ Monitors []any }
		}
		for _, document := range []string{manifests["secret"], manifests["storage_class"], values} {
			if err := yaml.Unmarshal([]byte(document), &read); err != nil {
				t.Fatal(err)
			}
		}
		got := []any{read.StringData["userID"], read.Parameters["pool"], read.Secret["userKey"], read.StorageClass["clusterID"], read.CSIConfig[0].Monitors[0]}
		if want := []any{name, name, name, name, csi.Monitors[0]}; !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v, want %#v", got, want)
		}
	}
}
