package drain

import (
	"strings"

	"terraform-provider-pve/internal/base/problem"
)

// Permission is the setting that allows a Loss.
const Permission = "drain.delete_local_volumes"

// Loss is the local volumes that go with a node's disks.
type Loss struct {
	Node    string
	Volumes []Volume
	// Rebuild tells that only the boot disk goes.
	Rebuild bool
	// Doubt says why no volume could be shown to lie on a data disk, if there is one to lie on.
	Doubt string
}

// Claims names every claim, since each is somebody's data.
func (l Loss) Claims() string {
	lines := make([]string, len(l.Volumes))
	for i, v := range l.Volumes {
		lines[i] = "  - " + v.String()
	}
	text := "These claims are bound to volumes on its disks, which go with the node:\n" + strings.Join(lines, "\n")
	if l.Rebuild {
		text = "A rebuild erases its boot disk, and nothing shows that the volumes of these claims lie on a data disk:\n" + strings.Join(lines, "\n")
	}
	if l.Doubt != "" {
		text += "\n\n" + l.Doubt
	}
	return text
}

// Refusal takes the end of a sentence that says how to give the permission.
func (l Loss) Refusal(permit string) *problem.Problem {
	return problem.Refuse(Permission, "Local volumes on "+l.Node+" would be erased",
		"%s\n\nMove their data and delete the claims. To give the data up instead, %s", l.Claims(), permit)
}

// Warning takes the name of what allows the loss.
func (l Loss) Warning(allowedBy string) *problem.Problem {
	return problem.New("Local volumes on "+l.Node+" are given up",
		"%s\n\n%s allows that. The claims stay bound to volumes without their data: delete them, so that their pods get new ones.", l.Claims(), allowedBy)
}
