// Command bench runs the same work through this provider and its peers, against pvesim, and says
// which of the speed targets are met. templates/guides/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"
	"time"
)

func main() {
	meterIfAsked()
	log.SetFlags(0)
	b, chosen, err := parse(os.Args[1:])
	if err == nil {
		err = b.run(context.Background(), chosen, os.Stdout)
	}
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		log.Fatal(err)
	}
}

// bench is the settings of one run.
type bench struct {
	ours            contender
	peers           []contender
	simulator       string
	runs            int
	peersEverywhere bool
	sizes
}

// sizes are those that the targets are stated for, except in the command's own test.
type sizes struct {
	latency, taskTime                      time.Duration
	hosts, planned, created                int
	manyHosts, many, parallelism, imageMiB int
}

var targetSizes = sizes{
	latency: 20 * time.Millisecond, taskTime: 2 * time.Second,
	hosts: 3, planned: 100, created: 30, manyHosts: 32, many: 1000, parallelism: 10, imageMiB: 2048,
}

func parse(args []string) (b bench, chosen []string, err error) {
	b.sizes = targetSizes
	f := flag.NewFlagSet("bench", flag.ContinueOnError)
	provider := f.String("provider", "bin/terraform-provider-pve", "this provider's `binary`")
	simulator := f.String("pvesim", "bin/pvesim", "the simulator's `binary`")
	bpg := f.String("bpg", "", "the `binary` of bpg's provider")
	telmate := f.String("telmate", "", "the `binary` of Telmate's provider")
	only := f.String("work", strings.Join(workNames, ","), "the `works` to run; scale includes plan")
	f.IntVar(&b.runs, "runs", 5, "how often each plan is timed")
	f.BoolVar(&b.peersEverywhere, "peers-at-scale", false, "run the peers in the work scale too, which takes long")
	if err := f.Parse(args); err != nil {
		return b, nil, err
	}
	if f.NArg() > 0 || b.runs < 1 {
		return b, nil, errors.New("bench takes only flags, and -runs must be at least 1")
	}
	chosen = strings.Split(*only, ",")
	for _, name := range chosen {
		if !slices.Contains(workNames, name) {
			return b, nil, fmt.Errorf("-work: %q is none of %s", name, strings.Join(workNames, ", "))
		}
	}
	return b, chosen, b.find(*provider, *simulator, *bpg, *telmate)
}

var workNames = []string{"plan", "create", "scale", "upload"}

// run prints each work's figures as it ends. A missed target is a result, not a failure.
func (b bench) run(ctx context.Context, chosen []string, out io.Writer) error {
	fmt.Fprintf(out, "Against pvesim, a simulator, with %s of latency. Plans are the median of %d runs.\n", b.latency, b.runs)
	var small outcome
	for _, name := range workNames {
		if !slices.Contains(chosen, name) && (name != "plan" || !slices.Contains(chosen, "scale")) {
			continue
		}
		var o outcome
		var err error
		switch name {
		case "plan":
			o, err = b.plan(ctx)
			small = o
		case "create":
			o, err = b.create(ctx)
		case "scale":
			o, err = b.scale(ctx, small.rows[0])
		case "upload":
			o, err = b.upload(ctx)
		}
		if err == nil {
			err = o.print(out)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
