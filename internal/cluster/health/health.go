package health

import "terraform-provider-pve/internal/cluster/rollout"

type Peer = rollout.Peer
