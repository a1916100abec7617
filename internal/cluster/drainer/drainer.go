package drainer

import "terraform-provider-pve/internal/cluster/rollout"

var Snapshot = rollout.Workloads
