package pvesim

import (
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/crypto/ssh"
)

const maxCPUWeight = 10000 // of cgroup v2

// readOptions takes a request's config values and gives them the form in which they are stored.
func (c *call) readOptions() (config, error) {
	if cd := c.text("cdrom"); cd != "" {
		if !strings.Contains(cd, "media=") {
			cd += ",media=cdrom"
		}
		c.params.Set("ide2", cd)
	}
	values := c.given(vmOptions)
	for _, key := range sortedKeys(values) {
		switch value := values[key]; {
		case !c.has(key):
			return nil, fail("unable to parse value of '%s' - got undefined value", key)
		case key == "description":
			values[key] = strings.TrimRight(value, " \t\r\n")
		case strings.Contains(value, "\n"):
			return nil, fail("unable to parse value of '%s' - property contains a line feed", key)
		case key == "sshkeys" && !validSSHKeys(value):
			return nil, fail("SSH public key validation error")
		case key == "cpuunits" && atoi(value) > maxCPUWeight:
			values[key] = strconv.Itoa(maxCPUWeight)
		case key == "vmgenid" && value == "1":
			values[key] = uuid.NewString()
		case family(key) == "net":
			values[key] = c.respellNet(value, false)
		case isDrive(key):
			d := parseDrive(key, value)
			if d.values["media"] == "" && (d.file() == "none" || d.file() == "cdrom") {
				d.values["media"] = "cdrom"
			}
			if err := d.checkSyntax(); err != nil {
				return nil, err
			}
			values[key] = d.String()
		}
	}
	return values, nil
}

func (d drive) checkSyntax() error {
	if m := newDisk.FindStringSubmatch(d.file()); d.values["import-from"] != "" && (m == nil || m[2] != "0") {
		return badParam(d.key, "'import-from' requires special syntax - use <storage ID>:0,import-from=<source>")
	}
	for _, needed := range map[string][]string{"efidisk0": {"efitype", "pre-enrolled-keys"}, "tpmstate0": {"version"}}[d.key] {
		if d.values["import-from"] != "" && d.values[needed] == "" {
			return badParam(d.key, "need to specify '%s' when using 'import-from'", needed)
		}
	}
	if strings.Contains(d.file(), ":iso/") && !d.isCD() {
		return badParam(d.key, "explicit 'media=cdrom' is required for iso images")
	}
	return nil
}

func (j *job) checkHookScript(volid string) error {
	if volid == "" {
		return nil
	}
	ref, err := j.volumeRef(volid)
	if err != nil {
		return badParam("hookscript", "%v\n", err)
	}
	switch info, err := os.Stat(j.host.file(ref.path())); {
	case ref.content != "snippets":
		return badParam("hookscript", "'%s' is not in the snippets directory\n", volid)
	case err != nil:
		return badParam("hookscript", "script '%s' does not exist\n", volid)
	case info.Mode()&0o111 == 0:
		return badParam("hookscript", "script '%s' is not executable\n", volid)
	}
	return nil
}

func validSSHKeys(encoded string) bool {
	text, err := url.PathUnescape(encoded)
	for line := range strings.Lines(text) {
		if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err != nil && strings.TrimSpace(line) != "" {
			return false
		}
	}
	return err == nil
}

// readUpdate makes every check whose failure is the reply's, and never a task's.
func (c *call) readUpdate() (*update, error) {
	values, err := c.readOptions()
	if err = firstError(c.rootOnly("skiplock"), err); err != nil {
		return nil, err
	}
	u := &update{
		vmid: c.vmid(), values: values, deletes: c.list("delete"), reverts: c.list("revert"),
		digest: c.text("digest"), force: c.flag("force"), skipLock: c.flag("skiplock"),
	}
	if i := slices.Index(u.deletes, "cdrom"); i >= 0 {
		u.deletes[i] = "ide2"
	}
	if len(values)+len(u.deletes)+len(u.reverts) == 0 {
		return nil, fail("no options specified")
	}
	for _, verb := range []string{"revert", "delete"} {
		for _, key := range c.list(verb) {
			if verb == "delete" && slices.Contains(u.reverts, key) {
				return nil, badParam("revert", "you can't use '-delete %s' and -revert %[1]s' at the same time", key)
			}
			if _, known := vmOptions[key]; !known && key != "cdrom" {
				return nil, badParam(verb, "unknown option '%s'", key)
			}
			if c.has(key) {
				return nil, badParam("delete", "you can't use '-%s' and -%s %[1]s' at the same time", key, verb)
			}
		}
	}
	if err = firstError(
		c.checkReplicatedDrives(u.vmid, values), c.checkHookScript(values["hookscript"]),
		c.checkOptionKeys(u.vmid, "", append(slices.Clone(u.deletes), sortedKeys(values)...)),
		c.checkStorageAccess(u.vmid, values), c.checkBridges(values),
	); err != nil {
		return nil, err
	}
	// Release 8 waits for the flock before it looks at the config, so a VM that a task is working on times out.
	if c.release < 9 {
		return u, c.withVM(u.vmid, func(v *vm) error { return u.check(c.job, v) })
	}
	v, err := c.loadVM(u.vmid)
	if err != nil {
		return nil, err
	}
	return u, u.check(c.job, v)
}
