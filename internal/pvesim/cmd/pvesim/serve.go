package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/pvesim/envfile"
	"terraform-provider-pve/internal/pvesim/hostshell"
	"terraform-provider-pve/internal/pvesim/kubesim"
	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
)

// simulation is everything that has been started.
type simulation struct {
	env     map[string]string
	server  *pvesim.Server
	closers []io.Closer
}

func serve(ctx context.Context, s settings) error {
	if err := envfile.Clear(s.envFile); err != nil {
		return err
	}
	sim := &simulation{env: map[string]string{}}
	err := sim.start(ctx, s)
	if err == nil {
		err = envfile.Write(s.envFile, sim.env)
	}
	if err == nil {
		log.Printf("Proxmox VE %d is at %s. To use it, source %s", s.release, sim.server.URL(), s.envFile)
		<-ctx.Done()
		_ = os.Remove(s.envFile) // What it names is about to go; the user may have removed it already.
	}
	if ctx.Err() != nil { // A stop during the start is no failure.
		err = nil
	}
	return errors.Join(err, sim.stop())
}

func (sim *simulation) start(ctx context.Context, s settings) error {
	files, err := daemon.NewGroup("pvesim")
	if err != nil {
		return err
	}
	sim.closers = append(sim.closers, files)
	options := pvesim.Options{
		World:   pvesim.DefaultWorld(s.release, s.hosts, s.hostMemoryGiB),
		Latency: s.latency, TaskTime: s.taskTime, BootTime: s.bootTime, HADelay: s.haDelay, TempDir: files.Dir,
	}
	if dir := os.Getenv("PVE_CONFORMANCE_DIR"); dir != "" {
		options.SchemaDir = filepath.Join(dir, "schema")
	}
	if s.requestLog != "" {
		requests, err := os.OpenFile(s.requestLog, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
		if err != nil {
			return fmt.Errorf("-request-log: %w", err)
		}
		options.RequestLog, sim.closers = requests, append(sim.closers, requests)
	}
	if s.kubernetes {
		cluster, err := kubesim.Start(ctx)
		if err != nil {
			return fmt.Errorf("-kubernetes: %w", err)
		}
		kubelets := cluster.Play()
		if !s.cni {
			kubelets.PlayNoCNI()
		}
		options.Observer, sim.closers = kubelets, append(sim.closers, cluster)
		sim.env["PVE_KUBECONFIG"] = cluster.KubeconfigPath
	}
	return sim.startHosts(options, files.Dir)
}

func (sim *simulation) startHosts(options pvesim.Options, dir string) (err error) {
	var names []string
	for _, host := range options.World.Hosts {
		names = append(names, host.Name)
	}
	if sim.server, err = pvesim.Start(options); err != nil {
		return err
	}
	sim.closers = append(sim.closers, sim.server)
	shells, err := hostshell.Start(sim.server, names)
	if err != nil {
		return err
	}
	sim.closers = append(sim.closers, shells)
	sim.server.InstallCeph(shells)
	sshEnv, err := shells.Env(dir)
	if err != nil {
		return err
	}
	ca := filepath.Join(dir, "ca.pem")
	maps.Copy(sim.env, sshEnv)
	sim.env["PVE_ENDPOINT"], sim.env["PVE_API_TOKEN"], sim.env["PVE_CA_CERTIFICATE"] = sim.server.URL(), sim.server.AdminToken(), ca
	return os.WriteFile(ca, []byte(sim.server.CACertificate()), 0o600)
}

func (sim *simulation) stop() error {
	var errs []error
	for _, closer := range slices.Backward(sim.closers) {
		errs = append(errs, closer.Close())
	}
	if sim.server != nil {
		if violations := sim.server.SchemaViolations(); len(violations) > 0 {
			errs = append(errs, fmt.Errorf("these requests broke Proxmox's schema:\n%s", strings.Join(violations, "\n")))
		}
	}
	return errors.Join(errs...)
}
