// Command demo runs examples/demo against the simulator. It runs from the top of the source
// tree, after `make build`.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	if ctx.Err() != nil {
		err = errors.New("\nInterrupted. The simulator and its files are gone.")
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	s, err := newSandbox()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.group.Close()) }()

	for _, step := range []struct {
		title string
		do    func(context.Context) error
	}{
		{"Starting pvesim: three simulated Proxmox hosts, and a real Kubernetes API server", s.startSimulator},
		{"Installing the provider into a temporary workspace", s.tofu("init", "-plugin-dir=mirror")},
		{"tofu apply: the cluster module, with three control planes and three workers", s.tofu("apply", "-auto-approve")},
		{"Hosts and Nodes", s.showTable},
		{"tofu apply -var workers=2: the last worker is drained, and its VM and Node are removed", s.tofu("apply", "-auto-approve", "-var", "workers=2")},
		{"Hosts and Nodes", s.showTable},
		{"tofu destroy", s.tofu("destroy", "-auto-approve", "-var", "workers=2")},
	} {
		fmt.Printf("\n==> %s\n", step.title)
		if err := step.do(ctx); err != nil {
			return err
		}
	}
	return nil
}
