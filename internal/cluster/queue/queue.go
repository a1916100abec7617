package queue

import "terraform-provider-pve/internal/cluster/rollout"

type Set = rollout.Gates
