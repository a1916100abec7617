package spec

import (
	"slices"
	"testing"

	"terraform-provider-pve/internal/base/problem"
)

func TestFirstBootDataIsCheckedWhileOtherPartsOfItAreUnknown(t *testing.T) {
	withoutDefaultUser := CloudInit{SSHKeys: []string{"key"}, UserData: Document{Text: "#cloud-config\nusers: [{name: ops}]\n"}}
	for name, test := range map[string]struct {
		spec    Node
		unknown []string
		want    problem.Unknown
	}{
		"keys for nobody":          {Node{CloudInit: withoutDefaultUser}, []string{"cloud_init", "cloud_init.revision"}, problem.Unknown{"cloud_init.ssh_keys"}},
		"keys for an unknown user": {Node{CloudInit: withoutDefaultUser}, []string{"cloud_init", "cloud_init.username"}, nil},
		"no user data":             {Node{Settings: Settings{Bootstrap: Bootstrap{Distribution: "k3s"}}}, []string{"cloud_init", "cloud_init.revision"}, problem.Unknown{"bootstrap"}},
		"unknown user data":        {Node{Settings: Settings{Bootstrap: Bootstrap{Distribution: "k3s"}}}, []string{"cloud_init", "cloud_init.user_data_wo"}, nil},
		"a version of k3s":         {Node{Settings: Settings{Bootstrap: Bootstrap{Distribution: "kubeadm", Version: "1.34.3+k3s1"}}}, []string{"cloud_init"}, problem.Unknown{VersionAttribute}},
	} {
		unknown := Unknown{}
		for _, attribute := range test.unknown {
			unknown[attribute] = true
		}
		if got := problem.Blamed(test.spec.Validate(t.Context(), unknown)); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
