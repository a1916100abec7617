package pvesim

import (
	"cmp"
	"strings"
)

// onlyRoot is what an operation that declares no permission asks for. Root itself is never asked.
func onlyRoot(*call) error { return forbidden("user != root@pam") }

// copyContent is how the CSI driver snapshots and clones a volume. Within a shared storage it reports success and copies nothing.
func copyContent(c *call) (any, error) {
	from, err := c.volumeParam()
	if err != nil {
		return nil, err
	}
	name, _ := strings.CutPrefix(c.text("target"), from.id+":")
	return c.fork("imgcopy", "", func(j *job) error {
		target, err := j.findHost(cmp.Or(c.text("target_node"), j.host.Name))
		if err != nil || from.shared() {
			return err
		}
		to, badName := from.parse(name)
		_, img, err := j.open(from.volid())
		if err = firstError(from.checkEnabled(target), badName, err); err != nil {
			return err
		}
		if to.find(target) != nil {
			return to.exists()
		}
		if err := j.work(); err != nil {
			return err
		}
		return to.seed(target, img.size, img.data)
	}).upid, nil
}
