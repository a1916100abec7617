package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"time"

	"terraform-provider-pve/internal/pvesim"
)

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
