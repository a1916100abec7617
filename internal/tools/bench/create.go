package main

import (
	"context"
	"fmt"
	"time"
)

// tasksPerNode are the clone, the resize and the start. Each holds the VM's lock, so none can overlap another.
const tasksPerNode = 3

// forced is the least time in which any provider can create the nodes: the CLI works on only so
// many at once, and each keeps its place through its own chain of tasks. It leaves out latency,
// the CLI's own time, and any bound that a provider sets itself.
func (s sizes) forced() time.Duration {
	waves := (s.created + s.parallelism - 1) / s.parallelism
	return time.Duration(waves*tasksPerNode) * s.taskTime
}

func (b bench) create(ctx context.Context) (outcome, error) {
	o := outcome{title: fmt.Sprintf("Create of %d nodes on one shared storage, %s tasks", b.created, b.taskTime)}
	for _, c := range append([]contender{b.ours}, b.peers...) {
		r, err := b.timeCreate(ctx, c)
		if err != nil {
			return o, err
		}
		o.rows = append(o.rows, r)
	}
	ours := o.rows[0]
	o.verdicts = []verdict{
		againstPeers(ours, o.rows[1:], 1),
		atMost(fmt.Sprintf("times the %s that the tasks force", b.forced()), ours.wall.Seconds()/b.forced().Seconds(), 1.15),
	}
	return o, nil
}

func (b bench) timeCreate(ctx context.Context, c contender) (row, error) {
	s, err := b.open(ctx, c, b.hosts, b.taskTime)
	if err != nil {
		return row{}, err
	}
	defer s.Close()
	return s.apply(ctx, fleet(b.created, b.hosts), b.parallelism)
}
