package addressing

import "slices"

// Known returns those of a node's addresses that it has.
func Known(addresses ...string) []string {
	return slices.DeleteFunc(addresses, func(address string) bool { return address == "" })
}
