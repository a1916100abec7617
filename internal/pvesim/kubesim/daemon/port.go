package daemon

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
)

// The kernel hands out no port this low by itself, to a listener or to an outgoing connection. Ceph's
// daemons search below the range, and Kubernetes' node ports lie above it.
const lowestPort, highestPort = 10300, 29999

// Ports reserves n loopback TCP ports until the group closes, so that a server can start on one much
// later, or start again. Holding the UDP port of the same number keeps other groups off it, in any process.
func (g *Group) Ports(n int) ([]int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil, errors.New("reserving ports: the group is closed")
	}
	var ports []int
	var err error
	for range 1000 {
		port := lowestPort + rand.IntN(highestPort-lowestPort+1)
		if err = g.reserve(port); err == nil {
			ports = append(ports, port)
		}
		if len(ports) == n {
			return ports, nil
		}
	}
	return nil, fmt.Errorf("no %d free ports from %d to %d: %w", n, lowestPort, highestPort, err)
}

func (g *Group) reserve(port int) error {
	loopback := net.IPv4(127, 0, 0, 1)
	claim, err := net.ListenUDP("udp4", &net.UDPAddr{IP: loopback, Port: port})
	if err != nil {
		return err
	}
	probe, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: loopback, Port: port})
	if err != nil {
		return errors.Join(err, claim.Close())
	}
	g.reservedPorts = append(g.reservedPorts, claim)
	return probe.Close()
}
