package spec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform-provider-pve/internal/client/proxmox"
)

func askedSize(c clone) proxmox.Settings {
	want := c.trueSize(c.have)
	if c.have["hugepages"] != "" && !proxmox.Enabled(c.have["numa"]) {
		want["numa"] = "1" // Proxmox starts no VM with the one and not the other.
	}
	return want
}

// trueSize removes what would give a VM another size than the attributes say, or keep it from starting with it.
func (a Attributes) trueSize(next proxmox.Settings) proxmox.Settings {
	want := proxmox.Settings{}
	if a.Cores != 0 {
		if next.MaxCPUs() != next.Cores() {
			want["sockets"] = "1"
		}
		if next["vcpus"] != "" {
			want["vcpus"] = ""
		}
		if limit, _ := strconv.ParseFloat(next["cpulimit"], 64); limit > 0 && limit < float64(a.Cores) {
			want["cpulimit"] = ""
		}
	}
	if !numaFits(next.With(want)) {
		for _, key := range next.Numbered("numa") {
			want[key] = ""
		}
	}
	return want
}

// numaFits tells whether the VM's own NUMA nodes add up to its size. Without any, Proxmox makes one for each socket.
func numaFits(have proxmox.Settings) bool {
	memory, cpus := 0.0, 0
	for _, key := range have.Numbered("numa") {
		size, _ := strconv.ParseFloat(have.Properties(key).Get("memory"), 64)
		memory, cpus = memory+size, cpus+len(CPUSet(have.Properties(key).Get("cpus")))
	}
	return memory == float64(have.MemoryMiB()) && cpus == have.MaxCPUs()
}

// Resizes tells whether an edit names another size.
func (a Attributes) Resizes(before Attributes) bool {
	return a.Cores != 0 && a.Cores != before.Cores || a.MemoryMiB != 0 && a.MemoryMiB != before.MemoryMiB
}

// resize returns what goes with a new size.
func (a Attributes) resize(have, sizes proxmox.Settings) proxmox.Settings {
	if sizes["cores"] == "" { // Cores may be the count per socket that was read from the VM.
		a.Cores = 0
	}
	want := a.trueSize(have.With(sizes))
	if slices.ContainsFunc(have.Hotplug(), resizesLive) {
		maps.Copy(want, nodeHotplug(have))
	}
	return want
}

func resizesLive(feature string) bool { return feature == "cpu" || feature == "memory" }

// nodeHotplug turns on disk hotplug, which the CSI driver needs. It turns off that of CPUs and memory: the kubelet
// reads the size once, and Proxmox would take memory from under pods that nothing has drained.
func nodeHotplug(have proxmox.Settings) proxmox.Settings {
	features := slices.DeleteFunc(have.Hotplug(), resizesLive)
	if !slices.Contains(features, "disk") {
		features = append(features, "disk")
	}
	if slices.Equal(features, have.Hotplug()) {
		return nil
	}
	return proxmox.Settings{"hotplug": strings.Join(features, ",")}
}

// maxCPUID is the most CPUs that Linux can number.
const maxCPUID = 8191

// CPUSet reads a list of CPUs such as 0-3,8 or 0-3;8, in ascending order.
func CPUSet(text string) (cpus []int) {
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' }) {
		first, last, _ := strings.Cut(strings.TrimSpace(part), "-")
		from, err := strconv.Atoi(first)
		to, _ := strconv.Atoi(cmp.Or(last, first))
		for cpu := from; err == nil && cpu <= min(to, maxCPUID); cpu++ {
			cpus = append(cpus, cpu)
		}
	}
	slices.Sort(cpus)
	return slices.Compact(cpus)
}

// refuseSize is for two keys that only root may change.
func refuseSize(result proxmox.Settings, key string) *Objection {
	if pinned := len(CPUSet(result[key])); key == "affinity" && pinned < result.VCPUs() {
		return &Objection{
			Attribute: "cores", Why: fmt.Sprintf("confines %d CPUs to %d of the host's", result.VCPUs(), pinned),
			Instead: fmt.Sprintf("Set cores to %d or fewer", pinned),
		}
	}
	page, err := strconv.Atoi(result[key])
	if err != nil {
		page = 2 // With "any", Proxmox takes the size that fits.
	}
	if step := page * result.MaxCPUs() / result.Cores(); key == "hugepages" && len(result.Numbered("numa")) == 0 && result.MemoryMiB()%step != 0 {
		return &Objection{
			Attribute: "memory_mib", Why: fmt.Sprintf("cannot make up %d MiB from pages of %d MiB", result.MemoryMiB(), page),
			Instead: fmt.Sprintf("Set memory_mib to a multiple of %d", step),
		}
	}
	return nil
}
