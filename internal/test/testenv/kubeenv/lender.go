package kubeenv

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"

	"terraform-provider-pve/internal/pvesim/kubesim"
)

// LenderVariable names the socket of a process that runs Lend. Without it, each test binary starts its own control planes.
const LenderVariable = "TESTENV_KUBERNETES_LENDER"

// reply is sent twice on a connection: when the control plane is ready, and when it has been emptied again.
type reply struct {
	Access kubesim.Access
	Error  string
}

// Lend gives each connection a control plane until the other side stops writing. It returns when the listener is closed.
func Lend(listener net.Listener) {
	for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
		go func() {
			defer connection.Close()
			var last reply
			if err := lendTo(connection); err != nil {
				last.Error = err.Error()
			}
			_ = json.NewEncoder(connection).Encode(last) // A test binary that has died needs no reply.
		}()
	}
}

func lendTo(connection net.Conn) error {
	p, err := borrow(context.Background())
	if err != nil {
		return err
	}
	if json.NewEncoder(connection).Encode(reply{Access: p.Access()}) == nil {
		_, _ = io.Copy(io.Discard, connection) // However the connection ends, the test is over.
	}
	return p.giveBack()
}

// borrowFrom is the test's side of Lend.
func borrowFrom(socket string) (cluster *kubesim.Cluster, giveBack func() error, err error) {
	connection, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, nil, err
	}
	replies := json.NewDecoder(connection)
	access, err := readReply(replies)
	if err == nil {
		cluster, err = kubesim.Attach(access)
	}
	if err != nil {
		return nil, nil, errors.Join(err, connection.Close())
	}
	return cluster, func() error {
		defer connection.Close()
		if err := connection.CloseWrite(); err != nil {
			return err
		}
		// Waiting for this lets the next test have the same control plane.
		_, err := readReply(replies)
		return err
	}, nil
}

func readReply(replies *json.Decoder) (kubesim.Access, error) {
	var r reply
	if err := replies.Decode(&r); err != nil || r.Error == "" {
		return r.Access, err
	}
	return r.Access, errors.New(r.Error)
}
