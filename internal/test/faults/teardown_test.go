package faults

import (
	"regexp"
	"strings"
)

var identifiedNode = strings.Replace(clusterNode, "\n", "\ncluster_id = \"one\"\n", 1)

const teardown = `resource "pve_k8s_teardown" "one" {
	cluster    = "test"
	cluster_id = "one"
}
`

var _ = register(scenario{
	name: "teardown", resource: "pve_k8s_teardown",
	noise: []*regexp.Regexp{regexp.MustCompile(`(claim=)\w+`)},
	steps: []step{
		{name: "create", config: identifiedNode + teardown, given: true},
		{name: "delete", config: identifiedNode},
		{name: "create-again", config: identifiedNode + teardown},
	},
})
