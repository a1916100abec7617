package spec

import (
	"strconv"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/pve/permission"
)

// Attributes are the VM's settings that an apply changes in place. Each has a row in the table below.
// A zero or nil field is unset.
type Attributes struct {
	Cores, MemoryMiB               int
	CPUType                        string
	Agent, StartOnBoot, Protection *bool
	PCIMappings, Tags              []string
}

// attributes is all that a create, a refresh, a plan, its check of privileges and an update know of each attribute.
var attributes = []attribute{
	row[int]{
		about: about{name: "cores", key: "cores", restart: true, privilege: &permission.SetCPU},
		field: func(a *Attributes) *int { return &a.Cores },
		read:  proxmox.Settings.Cores, write: asNumber, computed: true,
	},
	row[int]{
		about: about{name: "memory_mib", key: "memory", restart: true, privilege: &permission.SetMemory},
		field: func(a *Attributes) *int { return &a.MemoryMiB },
		read:  proxmox.Settings.MemoryMiB, write: asNumber, computed: true,
	},
	row[string]{
		about: about{name: "cpu_type", key: "cpu", restart: true, privilege: &permission.SetCPU},
		field: func(a *Attributes) *string { return &a.CPUType },
		read:  proxmox.Settings.CPUType,
		write: func(have proxmox.Settings, key, model string) proxmox.Settings {
			return proxmox.Settings{key: have.Properties(key).WithMain("cputype", model).String()}
		},
		fallback: "x86-64-v2-AES", // Talos and current RHEL halt on Proxmox's default, kvm64.
	},
	row[*bool]{
		about: about{name: "agent", key: "agent", restart: true},
		field: func(a *Attributes) **bool { return &a.Agent },
		read:  func(have proxmox.Settings) *bool { return new(have.AgentEnabled()) },
		write: func(have proxmox.Settings, key string, on *bool) proxmox.Settings {
			return proxmox.Settings{key: have.Properties(key).WithMain("enabled", proxmox.Flag(*on)).String()}
		},
		fallback: new(true), onceRemoved: new(true),
	},
	row[[]string]{
		about: about{name: "pci_mappings", key: "hostpci", restart: true, privilege: &permission.SetDevices},
		field: func(a *Attributes) *[]string { return &a.PCIMappings },
		read:  func(have proxmox.Settings) []string { return append([]string{}, have.PCIMappings()...) },
		write: pciSettings, onceRemoved: []string{},
	},
	row[[]string]{
		about: about{name: "tags", key: "tags"},
		field: func(a *Attributes) *[]string { return &a.Tags },
		read:  func(have proxmox.Settings) []string { return append([]string{}, normalizeTags(have.Tags())...) },
		write: func(_ proxmox.Settings, key string, tags []string) proxmox.Settings {
			return proxmox.Settings{key: strings.Join(tags, ";")}
		},
		onceRemoved: []string{},
	},
	row[*bool]{
		about: about{name: "start_on_boot", key: "onboot"},
		field: func(a *Attributes) **bool { return &a.StartOnBoot },
		read:  func(have proxmox.Settings) *bool { return new(proxmox.Enabled(have["onboot"])) },
		write: asFlag, fallback: new(true), onceRemoved: new(true),
	},
	// Protection has no write: a create sets it last, and an update lifts it first.
	row[*bool]{
		about:       about{name: "protection", key: "protection"},
		field:       func(a *Attributes) **bool { return &a.Protection },
		read:        func(have proxmox.Settings) *bool { return new(have.Protected()) },
		onceRemoved: new(false),
	},
}

func asNumber(_ proxmox.Settings, key string, value int) proxmox.Settings {
	return proxmox.Settings{key: strconv.Itoa(value)}
}

func asFlag(_ proxmox.Settings, key string, on *bool) proxmox.Settings {
	return proxmox.Settings{key: proxmox.Flag(*on)}
}
