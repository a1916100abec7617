package acl

import (
	"fmt"
	"strings"
)

func VMPath(id int) string { return fmt.Sprintf("/vms/%d", id) }

// GrantPrivileges lists what lets a user hand out rights on a path.
func GrantPrivileges(path string) []string {
	for prefix, privilege := range map[string]string{"/storage/": "Datastore.Allocate", "/vms/": "VM.Allocate", "/pool/": "Pool.Allocate"} {
		if strings.HasPrefix(path, prefix) {
			return []string{"Permissions.Modify", privilege}
		}
	}
	return []string{"Permissions.Modify"}
}

func ZonePath(zone string) string { return "/sdn/zones/" + zone }

// LocalZone stands for a host's plain bridges.
const LocalZone = "localnetwork"
