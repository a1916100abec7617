package spec

import (
	"slices"
	"testing"
)

const templateNIC = "virtio=BC:24:11:00:00:01,bridge=vmbr1,tag=7"

func TestWhatIsWrittenToTheNICs(t *testing.T) {
	t.Parallel()
	template := settings{"net0": templateNIC, "ipconfig0": "ip=192.0.2.9/24", "net1": "virtio=BC:24:11:00:00:02,bridge=vmbr2"}
	for name, c := range map[string]struct {
		networks  []Network
		firstBoot bool
		// want has the expected properties of each key, and none for a key that is deleted.
		want map[string]map[string]string
	}{
		"no bridge keeps the template's, with its VLAN": {
			[]Network{{Address: "192.0.2.5/24", Gateway: "192.0.2.1"}}, false,
			map[string]map[string]string{"net0": {"bridge": "vmbr1", "tag": "7"}, "ipconfig0": {"ip": "192.0.2.5/24", "gw": "192.0.2.1"}},
		},
		"a bridge drops the VLAN, and the MTU waits": {
			[]Network{{Bridge: "vmbr5", MTU: 9000, Address: "dhcp"}}, false,
			map[string]map[string]string{"net0": {"bridge": "vmbr5", "tag": "", "mtu": "", "virtio": "BC:24:11:00:00:01"}, "ipconfig0": {"ip": "dhcp"}},
		},
		"a first boot sets the MTU and removes further NICs": {
			[]Network{{MTU: 9000, Address: "dhcp"}}, true,
			map[string]map[string]string{"net0": {"mtu": "9000"}, "ipconfig0": {"ip": "dhcp"}, "net1": nil, "ipconfig1": nil},
		},
		"the template's static address is not inherited": {nil, true, map[string]map[string]string{"ipconfig0": {"ip": "dhcp"}}},
		"unmanaged NICs are left alone afterwards":       {nil, false, nil},
	} {
		got := Node{Settings: Settings{Layout: Layout{Networks: c.networks}}}.NICSettings(template, c.firstBoot)
		if len(got) != len(c.want) {
			t.Errorf("%s: writes %v, want the keys of %v", name, got, c.want)
		}
		for key, properties := range c.want {
			if value, written := got[key]; !written || (value == "") != (properties == nil) {
				t.Errorf("%s: writes %v, want %s to be %v", name, got, key, properties)
			}
			for property, want := range properties {
				if got.Properties(key).Get(property) != want {
					t.Errorf("%s: %s is %q, want %s=%s", name, key, got[key], property, want)
				}
			}
		}
	}
}

func TestATemplateWithoutANICGetsOne(t *testing.T) {
	t.Parallel()
	nic := Node{}.NICSettings(settings{}, true).NIC(0)
	if got := FoundNetwork(nic); got.Bridge != DefaultBridge || got.Address != "dhcp" || got.MAC == "" {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyConfiguredFieldsOfANICCanDrift(t *testing.T) {
	t.Parallel()
	have := settings{"net0": templateNIC, "ipconfig0": "ip=dhcp"}
	dhcp := Network{Address: "dhcp"}
	for name, c := range map[string]struct{ configured, want []Network }{
		"inherited fields": {[]Network{dhcp}, []Network{dhcp}},
		"another bridge":   {[]Network{{Bridge: "vmbr0", Address: "dhcp"}}, []Network{{Bridge: "vmbr1", VLAN: 7, Address: "dhcp"}}},
		"another address":  {[]Network{{Address: "192.0.2.5/24"}}, []Network{dhcp}},
		"a removed NIC":    {[]Network{dhcp, dhcp}, []Network{dhcp}},
	} {
		if got := FoundNetworks(have, c.configured); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
