package teardown

import "terraform-provider-pve/internal/cluster/rollout"

const CancelCommand = rollout.EndTeardownCommand

var (
	Annotate       = rollout.NoteTeardown
	Cancel         = rollout.EndTeardown
	BeginDeclaring = rollout.BeginDeclaring
	AwaitDeclaring = rollout.AwaitDeclaring
)
