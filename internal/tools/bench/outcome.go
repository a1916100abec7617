package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"
)

// row is what one command of one contender took.
type row struct {
	name                      string
	requests, moreApplies     int
	wall, providerCPU, cliCPU time.Duration
	peakBytes                 int64
}

func (r row) peakMB() float64 { return float64(r.peakBytes) / 1e6 }

// median is the run with the middle wall time, and the highest memory of any.
func median(runs []row) row {
	sorted := slices.SortedFunc(slices.Values(runs), byWall)
	middle := sorted[len(sorted)/2]
	for _, r := range runs {
		middle.peakBytes = max(middle.peakBytes, r.peakBytes)
	}
	return middle
}

func byWall(a, b row) int { return cmp.Compare(a.wall, b.wall) }

// verdict is one target, held against a measurement.
type verdict struct{ word, text string }

func judge(met bool, format string, args ...any) verdict {
	v := verdict{"MISSED", fmt.Sprintf(format, args...)}
	if met {
		v.word = "met"
	}
	return v
}

func atMost(what string, got, limit float64) verdict {
	return judge(got <= limit, "%.2f %s (at most %g)", got, what, limit)
}

func memoryUnder(r row, limitMB float64) verdict {
	return judge(r.peakMB() < limitMB, "%.0f MB in the provider (under %g)", r.peakMB(), limitMB)
}

func againstPeers(ours row, rivals []row, factor float64) verdict {
	if len(rivals) == 0 {
		return verdict{"not run", "the comparison with the faster peer needs BPG or TELMATE"}
	}
	fastest := slices.MinFunc(rivals, byWall)
	got := fastest.wall.Seconds() / ours.wall.Seconds()
	return judge(got >= factor, "%.2f times as fast as %s (at least %g)", got, fastest.name, factor)
}

// outcome is the result of one work.
type outcome struct {
	title    string
	rows     []row
	verdicts []verdict
}

func (o outcome) print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s\n\tprovider\trequests\twall time\tprovider CPU\tCLI CPU\tprovider peak\n", o.title)
	for _, r := range o.rows {
		fmt.Fprintf(table, "\t%s\t%d\t%.2f s\t%.2f s\t%.2f s\t%.0f MB\n", r.name, r.requests, r.wall.Seconds(), r.providerCPU.Seconds(), r.cliCPU.Seconds(), r.peakMB())
	}
	for _, r := range o.rows {
		if r.moreApplies > 0 {
			fmt.Fprintf(table, "  %s's row is its first apply, which failed. It took %d more, not counted.\n", r.name, r.moreApplies)
		}
	}
	for _, v := range o.verdicts {
		fmt.Fprintf(table, "  %-8s %s\n", v.word, v.text)
	}
	return table.Flush()
}
