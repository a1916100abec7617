// Command pvesim serves a simulated Proxmox VE cluster, for trying the provider and testing modules.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/pvesim/envfile"
	"terraform-provider-pve/internal/pvesim/hostshell"
	"terraform-provider-pve/internal/pvesim/kubesim"
	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("pvesim: ")
	s, err := parse(os.Args[1:])
	if errors.Is(err, flag.ErrHelp) {
		usage(os.Stdout)
		return
	}
	if err != nil {
		log.Printf("%v\nRun pvesim -help for the flags.", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	if err := serve(ctx, s); err != nil {
		log.Fatal(err)
	}
}

const (
	maxHosts         = 64
	maxHostMemoryGiB = 65536
)

type settings struct {
	envFile, requestLog           string
	release, hosts, hostMemoryGiB int
	kubernetes, cni               bool
	latency, taskTime, bootTime   time.Duration
	haDelay                       time.Duration
}

func (s *settings) flags() *flag.FlagSet {
	f := flag.NewFlagSet("pvesim", flag.ContinueOnError)
	f.StringVar(&s.envFile, "env-file", "", "when ready, write the provider's PVE_* variables to this `file` (required)")
	f.IntVar(&s.release, "release", 9, "the Proxmox VE release, 9 or 8")
	f.IntVar(&s.hosts, "hosts", 3, "the number of hosts")
	f.IntVar(&s.hostMemoryGiB, "host-memory-gib", 256, "each host's memory")
	f.BoolVar(&s.kubernetes, "kubernetes", false, "run a real Kubernetes API server, which every VM joins")
	f.BoolVar(&s.cni, "cni", true, "with -kubernetes, play a CNI; -cni=false leaves Nodes not Ready until one is installed")
	f.DurationVar(&s.latency, "latency", 0, "the delay of every reply, such as 20ms")
	f.DurationVar(&s.taskTime, "task-time", 0, "how long a task runs")
	f.DurationVar(&s.bootTime, "boot-time", 0, "how long until a started guest answers")
	f.DurationVar(&s.haDelay, "ha-delay", pvesim.DefaultHADelay, "the time between two rounds of the HA manager")
	f.StringVar(&s.requestLog, "request-log", "", "write every request to this `file`, as JSON lines")
	return f
}

func usage(out io.Writer) {
	fmt.Fprint(out, "Usage: pvesim -env-file FILE [flags]\n\nA simulated Proxmox VE cluster on loopback. It runs until SIGINT or SIGTERM.\n\n")
	f := new(settings).flags()
	f.SetOutput(out)
	f.PrintDefaults()
}

func parse(args []string) (settings, error) {
	var s settings
	f := s.flags()
	f.SetOutput(io.Discard)
	if err := f.Parse(args); err != nil {
		return s, err
	}
	switch {
	case f.NArg() > 0:
		return s, fmt.Errorf("unexpected argument %q: pvesim takes only flags", f.Arg(0))
	case s.envFile == "":
		return s, errors.New("-env-file is required: it is where pvesim writes its address and credentials")
	case s.release != 8 && s.release != 9:
		return s, fmt.Errorf("-release must be 9 or 8, not %d", s.release)
	case s.hosts < 1 || s.hosts > maxHosts:
		return s, fmt.Errorf("-hosts must be from 1 to %d, not %d", maxHosts, s.hosts)
	case s.hostMemoryGiB < 1 || s.hostMemoryGiB > maxHostMemoryGiB:
		return s, fmt.Errorf("-host-memory-gib must be from 1 to %d, not %d", maxHostMemoryGiB, s.hostMemoryGiB)
	case !s.cni && !s.kubernetes:
		return s, errors.New("-cni=false needs -kubernetes")
	case s.latency < 0:
		return s, errors.New("-latency must not be negative")
	case s.taskTime < 0:
		return s, errors.New("-task-time must not be negative")
	case s.bootTime < 0:
		return s, errors.New("-boot-time must not be negative")
	case s.haDelay <= 0:
		return s, errors.New("-ha-delay must be positive")
	}
	return s, nil
}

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
