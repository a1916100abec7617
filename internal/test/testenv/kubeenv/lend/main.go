// Command lend runs a command, such as go test, whose test binaries share their Kubernetes control
// planes. Each start of one costs two seconds of processor time. On Linux, all of them run as batch work.
package main

import (
	"errors"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/test/testenv/kubeenv"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: lend COMMAND [ARGUMENT...]")
	}
	scheduleAsBatch()
	err := run(exec.Command(os.Args[1], os.Args[2:]...))
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(exit.ExitCode())
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(command *exec.Cmd) error {
	group, err := daemon.NewGroup("lender")
	if err != nil {
		return err
	}
	defer group.Close()
	socket := filepath.Join(group.Dir, "socket")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	defer listener.Close()
	// The tests may run as another user. The directory keeps everyone else out.
	if err := os.Chmod(socket, 0o666); err != nil {
		return err
	}
	go kubeenv.Lend(listener)
	command.Env = append(os.Environ(), kubeenv.LenderVariable+"="+socket)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	return command.Run()
}
