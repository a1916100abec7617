package conformance

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"terraform-provider-pve/internal/pvesim"
)

type replay struct {
	t            *testing.T
	server       *pvesim.Server
	client       *http.Client
	live         map[string]string // by recorded value: UPIDs, digests, secrets
	tokens       map[string]string // secrets by token id
	failedTasks  map[string]bool   // by recorded UPID
	ticket, csrf string
	lastRunning  map[string]int          // by recorded UPID: the last line that finds the task still at work
	gates        map[int][]chan struct{} // by the line after which they open
	sameSchema   bool                    // the published schema is of the recorded version, not of an earlier one
	score        *score
}

func newReplay(t *testing.T, folder, schemaDir string, s *score) *replay {
	version, world := folder, lab
	if folder == storageRecordings {
		version, world = "pve-9.2", storageLab
	}
	major, _, _ := strings.Cut(strings.TrimPrefix(version, "pve-"), ".")
	release, err := strconv.Atoi(major)
	if err != nil {
		t.Fatalf("%s names no release", version)
	}
	_, noSchema := os.Stat(filepath.Join(schemaDir, version+".json"))
	if _, err := os.Stat(schemaDir); err != nil {
		schemaDir = ""
	}
	// HA makes its rounds only where the recorder waited, so a slow machine changes nothing.
	server, err := pvesim.Start(pvesim.Options{World: world(release), SchemaDir: schemaDir, HADelay: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(server.CACertificate()))
	return &replay{
		t: t, server: server, live: serveImages(t), tokens: map[string]string{}, failedTasks: map[string]bool{},
		lastRunning: map[string]int{}, gates: map[int][]chan struct{}{}, sameSchema: noSchema == nil, score: s,
		client: &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, IdleConnTimeout: time.Second}},
	}
}

func (r *replay) play(exchanges []exchange) {
	for _, e := range exchanges {
		if exit, ended := field(e.data(), "exitstatus").(string); ended && exit != "OK" && !strings.HasPrefix(exit, "WARNINGS") {
			r.failedTasks[fmt.Sprint(field(e.data(), "upid"))] = true
		}
	}
	r.findSlowTasks(exchanges)
	for len(exchanges) > 0 {
		n := 1
		for n < len(exchanges) && exchanges[0].Parallel != "" && exchanges[n].Parallel == exchanges[0].Parallel {
			n++
		}
		if exchanges[0].Parallel == "" {
			r.stepHoldingTask(exchanges[0])
		} else {
			r.race(exchanges[:n])
		}
		for _, e := range exchanges[:n] {
			for _, gate := range r.gates[e.line] {
				close(gate)
			}
		}
		exchanges = exchanges[n:]
	}
}

// race plays requests that were sent at the same moment. Who wins varies, so it lets the recorded
// winners win: every task is held until all requests are answered, and those that succeeded go first.
func (r *replay) race(group []exchange) {
	group = slices.Clone(group)
	slices.SortStableFunc(group, func(a, b exchange) int { return a.Status - b.Status })
	var winners, losers []chan struct{}
	upids := map[chan struct{}]string{}
	for _, e := range group {
		gate := make(chan struct{})
		hold := pvesim.Fault{HoldTask: gate}
		// Downloads take no lock, so both had looked for the file before either ended.
		if strings.HasSuffix(e.Path, "/download-url") {
			hold = pvesim.Fault{HoldTaskMidway: gate}
		}
		remove := r.server.Inject(hold)
		r.step(e)
		remove()
		upids[gate] = r.live[fmt.Sprint(e.data())]
		if !r.failedTasks[fmt.Sprint(e.data())] {
			winners = append(winners, gate)
		} else {
			losers = append(losers, gate)
		}
	}
	for _, gate := range append(winners, losers...) {
		close(gate)
		r.poll(exchange{As: "root-token", Method: http.MethodGet, Path: "/api2/json/cluster/tasks"}, func(a answer) bool {
			tasks, _ := a.data().([]any)
			return !slices.ContainsFunc(tasks, func(task any) bool { return field(task, "upid") == upids[gate] && field(task, "endtime") == nil })
		})
	}
}

func (r *replay) step(e exchange) {
	r.happen(e.Event)
	r.sleep(e.Note)
	violations := len(r.server.SchemaViolations())
	got := r.poll(e, func(a answer) bool {
		switch e.Wait {
		case "task":
			return field(a.data(), "status") != "running"
		case "settled":
			if differs(e, a) != "" {
				r.server.StepHA()
				return false
			}
		}
		return true
	})
	r.learn(e, got)
	difference := differs(e, got)
	if found := r.server.SchemaViolations()[violations:]; e.Status == http.StatusOK && len(found) > 0 && r.sameSchema {
		r.t.Errorf("line %d: Proxmox accepted what the schema check refuses: %s", e.line, found[0])
	}
	switch reason := knownDifference(e); {
	case difference == "":
		r.score.agreed++
	case e.Racy:
		r.score.racy++
		r.t.Logf("line %d: %s: another answer to a race: %s", e.line, e.call(), difference)
	case reason != "":
		r.score.known[reason]++
	default:
		r.score.differed++
		r.t.Errorf("line %d: %s %.200v: %s", e.line, e.call(), fmt.Sprint(e.Params), difference)
	}
}

// poll counts its attempts and not the time, so a slow machine only gives the simulator longer.
func (r *replay) poll(e exchange, done func(answer) bool) answer {
	for attempt := 1; ; attempt++ {
		if a := r.send(e); done(a) || attempt == 1500 {
			return a
		}
		time.Sleep(20 * time.Millisecond)
	}
}

var timePassed = regexp.MustCompile(`(\d+) s later`)

// sleep gives HA a round for every ten seconds that the recorder let pass, and ends a dead host's
// figures where the recorder waited for that.
func (r *replay) sleep(note string) {
	if strings.Contains(note, "the last status has expired") {
		r.server.ExpireFigures()
	}
	if m := timePassed.FindStringSubmatch(note); m != nil {
		for seconds, _ := strconv.Atoi(m[1]); seconds > 0; seconds -= 10 {
			r.server.StepHA()
		}
	}
}

var (
	hostEvent   = regexp.MustCompile(`^node (\S+) switched (off|on)`)
	reloadEvent = regexp.MustCompile(`^network reload (starts failing|works again) on (\S+)`)
)

// happen does what the recorder did outside the API, as far as pvesim has a counterpart.
func (r *replay) happen(event string) {
	if m := hostEvent.FindStringSubmatch(event); m != nil {
		if err := r.server.SetHostDown(m[1], m[2] == "off"); err != nil {
			r.t.Fatal(err)
		}
	} else if m := reloadEvent.FindStringSubmatch(event); m != nil {
		change := r.server.MendNetworkReload
		if m[1] == "starts failing" {
			change = r.server.FailNetworkReload
		}
		if err := change(m[2]); err != nil {
			r.t.Fatal(err)
		}
	} else if event != "" {
		r.t.Logf("not replayed: %s", event)
	}
}
