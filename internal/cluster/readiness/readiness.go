package readiness

import "terraform-provider-pve/internal/cluster/rollout"

var (
	WaitReady      = rollout.WaitReady
	WaitRegistered = rollout.WaitListed
	WaitOwnNode    = rollout.WaitOwnNode
)
