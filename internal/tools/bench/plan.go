package main

import (
	"context"
	"fmt"

	"terraform-provider-pve/internal/test/peers"
)

// buildParallelism only shortens the set-up, which is not measured.
const buildParallelism = 40

func (b bench) plan(ctx context.Context) (outcome, error) {
	rows, err := b.timePlans(ctx, fleet(b.planned, b.hosts), b.peers)
	if err != nil {
		return outcome{}, err
	}
	ours := rows[0]
	return outcome{
		title: fmt.Sprintf("Plan of %d unchanged nodes on %d hosts", b.planned, b.hosts), rows: rows,
		verdicts: []verdict{
			atMost("requests a node", float64(ours.requests)/float64(b.planned), 1.1),
			againstPeers(ours, rows[1:], 2),
		},
	}, nil
}

func (b bench) scale(ctx context.Context, small row) (outcome, error) {
	var rivals []contender
	if b.peersEverywhere {
		rivals = b.peers
	}
	rows, err := b.timePlans(ctx, fleet(b.many, b.manyHosts), rivals)
	if err != nil {
		return outcome{}, err
	}
	return outcome{
		title: fmt.Sprintf("Plan of %d unchanged nodes on %d hosts", b.many, b.manyHosts), rows: rows,
		verdicts: []verdict{
			atMost(fmt.Sprintf("times the plan of %d", b.planned), rows[0].wall.Seconds()/small.wall.Seconds(), 12),
			memoryUnder(rows[0], 300),
		},
	}, nil
}

// timePlans returns our row, then the rivals'. They take turns, so that a busy spell hits all alike.
func (b bench) timePlans(ctx context.Context, f peers.Fleet, rivals []contender) ([]row, error) {
	var sites []*site
	for _, c := range append([]contender{b.ours}, rivals...) {
		s, err := b.open(ctx, c, len(f.Hosts), 0)
		if err != nil {
			return nil, err
		}
		defer s.Close()
		if _, err := s.apply(ctx, f, buildParallelism); err != nil {
			return nil, err
		}
		sites = append(sites, s)
	}
	for _, s := range sites {
		// The cluster's listing lags, and an everyday plan does not follow a create within seconds.
		if err := s.sim.await(ctx, func(ctx context.Context) error { return s.holds(ctx, f, "/cluster/resources?type=vm") }); err != nil {
			return nil, err
		}
	}
	runs := make([][]row, len(sites))
	for range b.runs {
		for i, s := range sites {
			// A plan that is not empty fails.
			r, err := s.tofu(ctx, "plan", "-detailed-exitcode", fmt.Sprint("-parallelism=", b.parallelism))
			if err != nil {
				return nil, err
			}
			runs[i] = append(runs[i], r)
		}
	}
	var rows []row
	for _, all := range runs {
		rows = append(rows, median(all))
	}
	return rows, nil
}
