package daemon

import (
	"fmt"
	"net"
	"testing"
)

func TestAReservedPortServesItsGroupAndNoOther(t *testing.T) {
	var groups [2]*Group
	for i := range groups {
		group, err := NewGroup("ports")
		if err != nil {
			t.Fatal(err)
		}
		defer group.Close()
		groups[i] = group
	}
	ports, err := groups[0].Ports(1)
	if err != nil {
		t.Fatal(err)
	}
	if groups[1].reserve(ports[0]) == nil {
		t.Errorf("another group reserved port %d too", ports[0])
	}
	server, err := net.Listen("tcp4", fmt.Sprint("127.0.0.1:", ports[0]))
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()

	if err := groups[0].Close(); err != nil {
		t.Fatal(err)
	}
	if groups[1].reserve(ports[0]) == nil {
		t.Errorf("port %d was reserved while a server listens on it", ports[0])
	}
}
