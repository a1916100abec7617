package k3s

import (
	"maps"
	"testing"

	"terraform-provider-pve/internal/distro"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestOnlyEditsThatKeepAK3sServerOutChangeItsCriticalSettings(t *testing.T) {
	t.Parallel()
	type spec struct {
		distro.Node
		config string
	}
	critical := func(edit func(*spec)) map[string]string {
		s := spec{Node: distro.Node{Role: distro.ControlPlane, PodCIDR: "10.244.0.0/16", ServiceCIDR: "10.96.0.0/12"}}
		edit(&s)
		boot, err := Distribution{}.FirstBoot(t.Context(), s.Node, s.config)
		expect.NoError(t, err)
		return boot.CriticalSettings
	}
	config := func(text string) func(*spec) { return func(s *spec) { s.config = text } }
	plain := critical(config(""))

	for name, c := range map[string]struct {
		edit    func(*spec)
		changed map[string]string
	}{
		"other keys":           {config("disable: [traefik]\netcd-snapshot-retention: 9"), nil},
		"defaults written out": {config("flannel-backend: vxlan\nsecrets-encryption: 'False'\ncluster-dns: [10.96.0.10]\ncluster-domain: null"), nil},
		"another CNI":          {config("flannel-backend: none\ndisable-network-policy: yes"), map[string]string{"flannel-backend": "none", "disable-network-policy": "true"}},
		"servicelb in a list":  {config("disable+: [traefik, servicelb]"), map[string]string{"disable=servicelb": "true"}},
		"servicelb in a text":  {config("disable: traefik, servicelb"), map[string]string{"disable=servicelb": "true"}},
		"a CCM":                {func(s *spec) { s.ExternalCloudProvider = true }, map[string]string{"disable-cloud-controller": "true", "disable=servicelb": "true"}},
		"other Services":       {func(s *spec) { s.ServiceCIDR = "10.43.0.0/16" }, map[string]string{"service-cidr": "10.43.0.0/16", "cluster-dns": "10.43.0.10"}},
	} {
		want := maps.Clone(plain)
		maps.Copy(want, c.changed)
		if got := critical(c.edit); !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
	if got := critical(func(s *spec) { s.Role = distro.Worker }); got != nil {
		t.Errorf("a worker has the critical settings %v", got)
	}
}
