package spec

import (
	"maps"
	"reflect"
	"testing"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/permission"
)

type settings = proxmox.Settings

func TestOnlyAttributesThatDifferAreWritten(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		attributes Attributes
		have, want settings
	}{
		"nothing is set":           {Attributes{}, settings{"cores": "2", "tags": "a"}, nil},
		"the same sizes":           {Attributes{Cores: 2, MemoryMiB: 2048}, settings{"cores": "2", "memory": "2048"}, nil},
		"other sizes":              {Attributes{Cores: 4, MemoryMiB: 4096}, settings{"cores": "2", "memory": "2048"}, settings{"cores": "4", "memory": "4096"}},
		"a CPU type keeps flags":   {Attributes{CPUType: "host"}, settings{"cpu": "kvm64,flags=+aes"}, settings{"cpu": "host,flags=+aes"}},
		"a CPU type spelled out":   {Attributes{CPUType: "host"}, settings{"cpu": "cputype=host"}, nil},
		"tags in another order":    {Attributes{Tags: []string{"a", "b"}}, settings{"tags": "B;a"}, nil},
		"no tags":                  {Attributes{Tags: []string{}}, settings{"tags": "a"}, settings{"tags": ""}},
		"a false flag is explicit": {Attributes{StartOnBoot: new(false)}, settings{}, settings{"onboot": "0"}},
		"protection is left out":   {Attributes{Protection: new(true)}, settings{}, nil},
		"mappings in other slots":  {Attributes{PCIMappings: []string{"a", "b"}}, settings{"hostpci0": "mapping=b", "hostpci1": "mapping=a"}, nil},
		"a raw device stays": {
			Attributes{PCIMappings: []string{"gpu"}}, settings{"machine": "q35", "hostpci0": "0000:01:00", "hostpci1": "mapping=old"}, settings{"hostpci1": "mapping=gpu,pcie=1"},
		},
	} {
		if got := c.attributes.Changes(c.have); !maps.Equal(got, c.want) {
			t.Errorf("%s: writes %v, want %v", name, got, c.want)
		}
	}
}

func TestARefreshReadsOnlyWhatIsSet(t *testing.T) {
	t.Parallel()
	have := settings{"cores": "8", "memory": "1024", "cpu": "host", "tags": "x", "protection": "1", "hostpci0": "mapping=b", "hostpci1": "mapping=a"}
	for name, c := range map[string]struct{ before, want Attributes }{
		"nothing":                 {Attributes{}, Attributes{}},
		"drift":                   {Attributes{CPUType: "kvm64", Tags: []string{"y"}}, Attributes{CPUType: "host", Tags: []string{"x"}}},
		"protection":              {Attributes{Protection: new(false)}, Attributes{Protection: new(true)}},
		"a list in another order": {Attributes{PCIMappings: []string{"a", "b"}}, Attributes{PCIMappings: []string{"a", "b"}}},
	} {
		if c.before.Refresh(have); !reflect.DeepEqual(c.before, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, c.before, c.want)
		}
	}
	var computed Attributes
	if computed.Observe(have); !reflect.DeepEqual(computed, Attributes{Cores: 8, MemoryMiB: 1024}) {
		t.Errorf("the computed attributes are %+v, want only the sizes", computed)
	}
}

func TestARemovedAttributeIsResetAndARemovedSizeKept(t *testing.T) {
	t.Parallel()
	before := Settings{
		Attributes:  Attributes{Cores: 4, CPUType: "host", Agent: new(false), Protection: new(true), Tags: []string{"a"}},
		Layout:      Layout{DiskMiB: 2048, Storage: "ceph"},
		Description: new("notes"),
	}
	want := Settings{
		Attributes:  Attributes{Cores: 4, Agent: new(true), Protection: new(false), Tags: []string{}},
		Layout:      before.Layout,
		Description: new(""),
	}
	if got := (Settings{}).KeepingSizesOf(before).ResettingRemoved(before); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestWhatAnEditNeeds(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		before, after Attributes
		unknown       Unknown
		restart       bool
		privileges    []permission.Job
	}{
		"no edit":              {before: Attributes{Cores: 2, Agent: new(true)}, after: Attributes{Cores: 2, Agent: new(true)}},
		"cores":                {after: Attributes{Cores: 4}, restart: true, privileges: []permission.Job{permission.SetCPU}},
		"memory":               {after: Attributes{MemoryMiB: 512}, restart: true, privileges: []permission.Job{permission.SetMemory}},
		"the agent":            {after: Attributes{Agent: new(false)}, restart: true},
		"tags and flags":       {after: Attributes{Tags: []string{"a"}, StartOnBoot: new(false), Protection: new(true)}},
		"an empty list":        {after: Attributes{PCIMappings: []string{}}},
		"mappings are removed": {before: Attributes{PCIMappings: []string{"gpu"}}, restart: true, privileges: []permission.Job{permission.SetDevices}},
		"mappings are unknown": {before: Attributes{PCIMappings: []string{"gpu"}}, unknown: Unknown{"pci_mappings": true}, restart: true},
	} {
		if got := c.after.NeedsRestart(c.before); got != c.restart {
			t.Errorf("%s: needs a restart is %t, want %t", name, got, c.restart)
		}
		if got := c.after.Privileges(c.before, c.unknown); !reflect.DeepEqual(got, c.privileges) {
			t.Errorf("%s: needs %v, want %v", name, got, c.privileges)
		}
	}
}

func TestAnUnknownValueMayNeedARestartOnlyIfItsAttributeDoes(t *testing.T) {
	t.Parallel()
	for attribute, want := range map[string]bool{"cpu_type": true, "disk_gib": true, "tags": false, "pool": false} {
		if got := (Unknown{attribute: true}).MayNeedRestart(); got != want {
			t.Errorf("%s: got %t, want %t", attribute, got, want)
		}
	}
}

func TestOnlyANumberedAttributeOwnsTheKeysWithANumber(t *testing.T) {
	for key, want := range map[string]string{"memory": "memory_mib", "hostpci3": "pci_mappings", "cpu0": "cpu0", "net0": "net0"} {
		if got, _ := AttributeOfKey(key); got != want {
			t.Errorf("%s is %s, want %s", key, got, want)
		}
	}
}
