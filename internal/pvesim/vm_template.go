package pvesim

import "strings"

func makeTemplate(c *call, v *vm) (any, error) {
	check := func(v *vm) error {
		switch err := v.checkLock(false); {
		case err != nil:
			return err
		case len(v.snapshots) > 0:
			return fail("unable to create template, because VM contains snapshots")
		case v.config.flag("template") && !c.has("disk"):
			return fail("you can't convert a template to a template")
		case v.run != nil:
			return fail("you can't convert a VM to template if VM is running")
		}
		return nil
	}
	if err := check(v); err != nil {
		return nil, err
	}
	return c.vmTask("qmtemplate", func(j *job) error {
		return j.withVM(c.vmid(), func(v *vm) error {
			if err := check(v); err != nil {
				return err
			}
			if err := j.work(); err != nil {
				return err
			}
			v.config["template"] = "1"
			for _, d := range v.config.drives() {
				if !c.has("disk") || c.text("disk") == d.key {
					j.makeBase(v, d)
				}
			}
			return nil
		})
	})
}

// makeBase renames a template's disk to base-, where the storage can link to it.
func (j *job) makeBase(v *vm, d drive) {
	ref, _, err := j.open(d.file())
	if err != nil || !d.isDisk() || !ref.links || ref.isBase() {
		return
	}
	base := ref
	base.name = strings.Replace(ref.name, "vm-", "base-", 1)
	ref.move(v.host, base, v.host)
	d.values["file"] = base.volid()
	v.config[d.key] = d.String()
}
