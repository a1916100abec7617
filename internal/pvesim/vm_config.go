package pvesim

import (
	"fmt"
	"maps"

	"terraform-provider-pve/internal/pvesim/param"
)

const hiddenPassword = "**********"

func configRoutes() []route {
	anyConfig := onVM("VM.Config.Disk", "VM.Config.CDROM", "VM.Config.CPU", "VM.Config.Memory", "VM.Config.Network",
		"VM.Config.HWType", "VM.Config.Options", "VM.Config.Cloudinit")
	changes := vmOptions.With(param.Set{
		"delete": param.ConfigID.List(), "revert": param.ConfigID.List(), "force": param.Bool.Needs("delete"),
		"digest": param.Digest, "skiplock": param.Bool, "cdrom": vmOptions["ide2"],
	})
	return []route{
		{"GET " + vmPath + "/config", param.Set{"current": param.Bool, "snapshot": snapshotName}, onVM("VM.Audit"), vmHandler(readConfig)},
		{"GET " + vmPath + "/pending", nil, onVM("VM.Audit"), vmHandler(readPending)},
		{"PUT " + vmPath + "/config", changes, anyConfig, updateNow},
		{"POST " + vmPath + "/config", changes.With(param.Set{
			"background_delay": param.Int.Min(1).Max(30), "import-working-storage": param.StorageID,
		}), anyConfig, updateInTask},
		{"PUT " + vmPath + "/unlink", param.Set{"idlist": param.ConfigID.List().Required(), "force": param.Bool}, onVM("VM.Config.Disk"), unlink},
	}
}

func shownOption(key, value string) any {
	if key == "cipassword" {
		return hiddenPassword
	}
	return typed(vmOptions, key, value)
}

// readConfig shows pending changes as if they were applied, unless asked for the current ones.
func readConfig(c *call, v *vm) (any, error) {
	if c.has("snapshot") && c.flag("current") {
		const problem = "cannot use 'snapshot' parameter with 'current'"
		return nil, badParams(map[string]string{"snapshot": problem, "current": problem})
	}
	if c.has("snapshot") {
		o, err := v.showSnapshot(c.text("snapshot"))
		o["digest"] = v.digest()
		return o, err
	}
	values := maps.Clone(v.config)
	if !c.flag("current") {
		maps.Copy(values, v.pending)
		for key := range v.deletes {
			delete(values, key)
		}
	}
	o := object{"digest": v.digest()}
	for key, value := range values {
		o[key] = shownOption(key, value)
	}
	return o, nil
}

func readPending(_ *call, v *vm) (any, error) {
	list := []object{{"key": "digest", "value": v.digest()}}
	for _, key := range sortedSet(append(sortedKeys(v.config), sortedKeys(v.pending)...)) {
		o := object{"key": key}
		for field, values := range map[string]config{"value": v.config, "pending": v.pending} {
			if value, ok := values[key]; ok {
				o[field] = shownOption(key, value)
			}
		}
		if force, ok := v.deletes[key]; ok {
			o["delete"] = 1 + bit(force)
		}
		list = append(list, o)
	}
	return list, nil
}

func updateNow(c *call) (any, error) {
	u, err := c.readUpdate()
	if err != nil {
		return nil, err
	}
	return nil, u.run(c.job)
}

func updateInTask(c *call) (any, error) {
	u, err := c.readUpdate()
	if err != nil {
		return nil, err
	}
	return c.awaitTask(c.fork("qmconfig", c.text("vmid"), u.run), c.number("background_delay"), fmt.Sprintf("failed to update VM %d: ", u.vmid))
}

func unlink(c *call) (any, error) {
	c.params["delete"] = c.params["idlist"]
	return updateNow(c)
}
