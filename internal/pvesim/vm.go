package pvesim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/param"
)

// vm is a QEMU guest, or with container set an LXC one.
type vm struct {
	id        int
	host      *host
	container bool
	config    config
	pending   config          // values that wait for a cold start
	deletes   map[string]bool // keys that wait to be deleted, and whether their disks go too
	snapshots map[string]config
	run       *run // nil while stopped
}

func (s *Server) addVM(id int, h *host, c config) *vm {
	s.vms[id] = &vm{id: id, host: h, config: c, pending: config{}, deletes: map[string]bool{}, snapshots: map[string]config{}}
	return s.vms[id]
}

// localVM is nil also for a VM of another host: a host reads only its own config files.
func (j *job) localVM(id int) *vm {
	if v := j.vms[id]; v != nil && v.host == j.host && !v.container {
		return v
	}
	return nil
}

func (j *job) loadVM(id int) (*vm, error) {
	if v := j.localVM(id); v != nil {
		return v, nil
	}
	return nil, fail("Configuration file 'nodes/%s/qemu-server/%d.conf' does not exist", j.host.Name, id)
}

// probeVM is loadVM in the words of the code that first looks for the VM's process.
func (j *job) probeVM(id int) (*vm, error) {
	if v := j.localVM(id); v != nil {
		return v, nil
	}
	return nil, fail("unable to find configuration file for VM %d on node '%s'", id, j.host.Name)
}

// withVM runs f on a VM under its flock.
func (j *job) withVM(id int, f func(*vm) error) error {
	return j.lockVM(id, func() error {
		v, err := j.loadVM(id)
		if err != nil {
			return err
		}
		return f(v)
	})
}

// vmHandler loads the VM that the path names.
func vmHandler(handle func(*call, *vm) (any, error)) func(*call) (any, error) {
	return func(c *call) (any, error) {
		v, err := c.loadVM(c.vmid())
		if err != nil {
			return nil, err
		}
		return handle(c, v)
	}
}

func (v *vm) checkLock(skip bool) error {
	if lock := v.config["lock"]; lock != "" && !skip {
		return fail("VM is locked (%s)", lock)
	}
	return nil
}

// suspended is the one lock that stops neither a start nor a destroy.
func (v *vm) suspended() bool { return v.config["lock"] == "suspended" }

func (v *vm) checkProtection(format string, args ...any) error {
	if v.config.flag("protection") {
		return fail("%s - protection mode enabled", fmt.Sprintf(format, args...))
	}
	return nil
}

func (v *vm) digest() string { return digest(v.config, v.pending, v.deletes, v.snapshots) }

func (v *vm) checkDigest(given string) error {
	if given != "" && given != v.digest() {
		return fail("checksum mismatch (file change by other user?)")
	}
	return nil
}

// family is a key without its number: scsi for scsi3.
func family(key string) string { return strings.TrimRight(key, "0123456789") }

func keyNumber(key string) int { return atoi(key[len(family(key)):]) }

// keys lists the numbered keys of each family in turn, by number.
func (c config) keys(families ...string) (keys []string) {
	for _, name := range families {
		start := len(keys)
		for key := range c {
			if key != name && family(key) == name {
				keys = append(keys, key)
			}
		}
		slices.SortFunc(keys[start:], func(a, b string) int { return keyNumber(a) - keyNumber(b) })
	}
	return keys
}

func (c config) memoryMiB() int      { return cmp.Or(atoi(memoryFormat.Parse(c["memory"])["current"]), 512) }
func (c config) cores() int          { return cmp.Or(atoi(c["cores"]), 1) * cmp.Or(atoi(c["sockets"]), 1) }
func (c config) agent() bool         { return agentFormat.Parse(c["agent"])["enabled"] == "1" }
func (c config) bootOrder() []string { return param.Split(bootFormat.Parse(c["boot"])["order"]) }

// printBootOrder gives a space for no devices, which is how an empty value reads back.
func printBootOrder(devices []string) string {
	if len(devices) == 0 {
		return " "
	}
	return "order=" + strings.Join(devices, ";")
}

// respellNet prints a NIC as it is stored, with a new MAC when it has none or must lose its own.
func (s *Server) respellNet(text string, newMAC bool) string {
	nic := netFormat.Parse(text)
	if newMAC || nic["macaddr"] == "" {
		nic["macaddr"] = s.randomMAC()
	}
	nic["model"] += "=" + nic["macaddr"]
	delete(nic, "macaddr")
	return netFormat.Print(nic)
}

func (s *Server) randomMAC() string {
	mac := strings.TrimSuffix(s.macPrefix(), ":")
	for random := uuid.New(); len(mac) < len("00:00:00:00:00:00"); {
		mac += fmt.Sprintf(":%02X", random[len(mac)/3])
	}
	return mac
}
