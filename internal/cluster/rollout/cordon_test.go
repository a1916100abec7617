package rollout_test

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"terraform-provider-pve/internal/cluster/drain"
)

func TestACordonThatLosesARaceIsRepeatedHoweverShortTheTimeout(t *testing.T) {
	c := start(t)
	m := c.boot("w-1")
	overtake := sync.OnceFunc(func() { c.patchNode("w-1", "kubelet", `{"metadata":{"labels":{"changed":"yes"}}}`) })
	c.viaProxy(func(r *http.Request) bool {
		if r.Method == http.MethodPatch {
			overtake()
		}
		return false
	})
	m.mustRetire(drain.Policy{Timeout: time.Nanosecond})
}
