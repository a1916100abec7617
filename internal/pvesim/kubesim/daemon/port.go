package daemon

import (
	"errors"
	"net"
)

// ErrPortTaken says that another program took a port between FreePorts and the server's start.
var ErrPortTaken = errors.New("its port was taken by another program")

// FreePorts returns n different loopback ports that were free a moment ago.
func FreePorts(n int) ([]int, error) {
	ports := make([]int, n)
	for i := range ports {
		listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return nil, err
		}
		defer listener.Close() // Held until all are chosen, so that none repeats.
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports, nil
}

// RetryPorts calls start again, a few times, while it fails with ErrPortTaken.
func RetryPorts[T any](start func() (T, error)) (T, error) {
	for attempt := 1; ; attempt++ {
		started, err := start()
		if attempt == 5 || !errors.Is(err, ErrPortTaken) {
			return started, err
		}
	}
}
