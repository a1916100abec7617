package proxmox

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Settings is a VM's configuration by key, as text. In a change, an empty value deletes its key.
type Settings map[string]string

// asChange adds the settings to a form, with the empty ones listed under "delete".
func (s Settings) asChange(params url.Values) url.Values {
	var deleted []string
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if setIfAny(params, key, s[key]); s[key] == "" {
			deleted = append(deleted, key)
		}
	}
	setIfAny(params, "delete", strings.Join(deleted, ","))
	return params
}

// With returns a copy of the settings with a change applied.
func (s Settings) With(change Settings) Settings {
	next := Settings{}
	maps.Copy(next, s)
	maps.Copy(next, change)
	maps.DeleteFunc(next, func(_, value string) bool { return value == "" })
	return next
}

func settingsOf(values map[string]Text) Settings {
	settings := Settings{}
	for key, value := range values {
		settings[key] = string(value)
	}
	return settings
}

// VMConfig is a VM's configuration file.
type VMConfig struct {
	// Next is what the VM has after its next cold start, Current what it has now.
	Next, Current Settings
	// Digest covers the whole file. A write that carries it fails if anyone wrote in between.
	Digest string
}

// VMConfig reads both views of the configuration in one request.
func (c *Client) VMConfig(ctx context.Context, vm VM) (VMConfig, error) {
	var rows []struct {
		Key            string
		Value, Pending *Text
		Delete         Int
	}
	if err := c.Get(ctx, vm.path("pending"), nil, &rows); err != nil {
		return VMConfig{}, err
	}
	config := VMConfig{Next: Settings{}, Current: Settings{}}
	for _, row := range rows {
		if row.Value != nil {
			config.Current[row.Key], config.Next[row.Key] = string(*row.Value), string(*row.Value)
		}
		if row.Pending != nil {
			config.Next[row.Key] = string(*row.Pending)
		}
		if row.Delete != 0 {
			delete(config.Next, row.Key)
		}
	}
	config.Digest = config.Current["digest"]
	return config, nil
}

// PendingKeys returns the keys that wait for a restart, sorted.
func (c VMConfig) PendingKeys() []string {
	keys := Settings{}
	maps.Copy(keys, c.Current)
	maps.Copy(keys, c.Next)
	maps.DeleteFunc(keys, func(key, _ string) bool { return c.Current[key] == c.Next[key] })
	return slices.Sorted(maps.Keys(keys))
}

// Configure writes changes. An empty digest writes whatever others have done since.
func (c *Client) Configure(ctx context.Context, vm VM, changes Settings, digest string) error {
	params := changes.asChange(url.Values{})
	slow := false
	for key, value := range changes {
		slow = slow || driveKey.MatchString(key) && (value == "" || allocation.MatchString(value))
	}
	setIfAny(params, "digest", digest)
	if !slow {
		return c.Put(ctx, vm.path("config"), params, nil)
	}
	// Storage work may outlast the proxy's 30 seconds, so it needs a task. Most ends within the delay.
	params.Set("background_delay", "1")
	return c.Task(ctx, http.MethodPost, vm.path("config"), params)
}

var allocation = regexp.MustCompile(`^[^:,]+:(cloudinit|[\d.]+)(,|$)`)

func (s Settings) Properties(key string) Properties { return ParseProperties(s[key]) }

// UUID is the SMBIOS UUID in lower case, which a guest reports as its system UUID.
func (s Settings) UUID() string { return strings.ToLower(s.Properties("smbios1").Get("uuid")) }

// Cores is the count for each socket.
func (s Settings) Cores() int { return number(s["cores"], 1) }

// VCPUs is how many CPUs the guest sees.
func (s Settings) VCPUs() int { return number(s["vcpus"], s.MaxCPUs()) }

// MaxCPUs is how many CPUs the VM has room for, and its host must have. smp is an old name for sockets.
func (s Settings) MaxCPUs() int { return s.Cores() * number(s["sockets"], number(s["smp"], 1)) }

// Hotplug returns what Proxmox changes in the VM while it runs.
func (s Settings) Hotplug() []string {
	switch text := s["hotplug"]; text {
	case "", "1":
		return []string{"network", "disk", "usb"}
	case "0":
		return nil
	default:
		return splitList(text)
	}
}

// MemoryMiB falls back on Proxmox's default.
func (s Settings) MemoryMiB() int { return number(s.Properties("memory").Get("", "current"), 512) }

// AgentEnabled tells whether the VM has a channel for the guest agent.
func (s Settings) AgentEnabled() bool { return Enabled(s.Properties("agent").Get("", "enabled")) }

// IsTemplate tells whether the VM has been converted.
func (s Settings) IsTemplate() bool { return Enabled(s["template"]) }

// Protected tells whether Proxmox refuses to remove the VM or its disks.
func (s Settings) Protected() bool { return Enabled(s["protection"]) }

// CPUType is empty when the VM has Proxmox's default.
func (s Settings) CPUType() string { return s.Properties("cpu").Get("", "cputype") }

// Tags are split on each separator that Proxmox accepts.
func (s Settings) Tags() []string { return splitList(s["tags"]) }

func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ';' || r == ',' || r == ' ' })
}

// Numbered returns the keys that are prefix and a number, such as net0, in the numbers' order.
func (s Settings) Numbered(prefix string) []string {
	var keys []string
	for key := range s {
		if digits, ok := strings.CutPrefix(key, prefix); ok && number(digits, -1) >= 0 {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b string) int { return number(a[len(prefix):], 0) - number(b[len(prefix):], 0) })
	return keys
}

func number(text string, fallback int) int {
	if n, err := strconv.Atoi(text); err == nil {
		return n
	}
	return fallback
}
