package problem

import "fmt"

// ImportHint is the way out for an object that exists and is not in this state. It ends in a block,
// so it goes last in a detail.
func ImportHint(resourceType, id string) string {
	return fmt.Sprintf("To manage it here, add this with this resource's address, and apply again:\n\n"+
		"  import {\n    to = %s.NAME\n    id = %q\n  }", resourceType, id)
}
