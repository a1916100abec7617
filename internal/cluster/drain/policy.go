package drain

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"
)

// DefaultTimeout is how long a drain may take when the policy does not say.
const DefaultTimeout = 10 * time.Minute

// Policy says what a drain may do to the pods in its way.
type Policy struct {
	Timeout time.Duration
	// Force deletes, past their budgets, the pods that are left at the timeout.
	Force               bool
	DeleteEmptyDirData  bool
	DeleteUnmanagedPods bool
	DeleteLocalVolumes  bool
}

// ForceRemovalVariable lists nodes to retire whatever stands in the way, but for etcd's quorum. It
// is a variable because a node that has left the configuration has no attribute left to edit.
const ForceRemovalVariable = "PVE_FORCE_REMOVAL"

// RemovalForced reports whether the variable lists a node.
func RemovalForced(name string) bool {
	isSeparator := func(r rune) bool { return r == ',' || unicode.IsSpace(r) }
	return slices.Contains(strings.FieldsFunc(os.Getenv(ForceRemovalVariable), isSeparator), name)
}

// HowToOverrideRemoval ends a sentence with the two ways to overrule the policy of a node that is being removed.
func HowToOverrideRemoval(node, setting string) string {
	return fmt.Sprintf("keep the node in the configuration, apply %s, and remove it after that: a removal uses the settings last applied. "+
		"Or run again with %s=%s.", setting, ForceRemovalVariable, node)
}
