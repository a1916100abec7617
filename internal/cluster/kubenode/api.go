package kubenode

import "time"

const ProbeTimeout = 5 * time.Second
