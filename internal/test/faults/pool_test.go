package faults

import "fmt"

func pool(comment string) string {
	return fmt.Sprintf("resource \"pve_pool\" \"one\" {\nname = \"prod\"\ncomment = %q\n}\n", comment)
}

var _ = register(scenario{
	name: "pool", resource: "pve_pool",
	steps: []step{
		{name: "create", config: pool("first")},
		{name: "update", config: pool("second")},
		{name: "delete"},
	},
})
