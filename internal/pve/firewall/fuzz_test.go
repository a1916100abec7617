package firewall

import (
	"net/netip"
	"strconv"
	"strings"
	"testing"
)

func FuzzARuleOpensItsPortsAndNoOthers(f *testing.F) {
	for _, seed := range []string{"22", "30000-32767", "1:65535", "0", "2-1", "22,80", "+22"} {
		f.Add(seed, uint16(22))
	}
	f.Fuzz(func(t *testing.T, ports string, port uint16) {
		policy, err := Config{Rules: map[string]UserRule{"a": {Port: ports}}}.Compile()
		if err != nil || port == 0 {
			return
		}
		ends := strings.FieldsFunc(ports, func(r rune) bool { return r < '0' || r > '9' })
		from, _ := strconv.Atoi(ends[0])
		to, _ := strconv.Atoi(ends[len(ends)-1])
		for _, n := range []int{int(port), max(from-1, 1), from, to, min(to+1, 65535)} {
			if len(ends) > 2 || policy.Admits(netip.IPv6Loopback(), n) != (from <= n && n <= to) {
				t.Fatalf("%q is wrong about port %d", ports, n)
			}
		}
	})
}
