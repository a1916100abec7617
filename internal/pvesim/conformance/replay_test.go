package conformance

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform-provider-pve/internal/pvesim"
)

func TestSimulatorAnswersAsRecorded(t *testing.T) {
	dir := os.Getenv("PVE_CONFORMANCE_DIR")
	if dir == "" {
		fmt.Println("PVE_CONFORMANCE_DIR is not set: the replay of the recordings and the schema checks did not run")
		return
	}
	files, err := filepath.Glob(filepath.Join(dir, "recorded", "*", "*.jsonl"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no recordings under %s/recorded", dir)
	}
	// Scenarios mostly wait, so all run at once, whatever -parallel says.
	scores := make([]string, len(files))
	var all sync.WaitGroup
	for i, file := range files {
		name := filepath.Base(filepath.Dir(file)) + "/" + strings.TrimSuffix(filepath.Base(file), ".jsonl")
		all.Go(func() {
			t.Run(name, func(t *testing.T) {
				r := newReplay(t, name, filepath.Join(dir, "schema"))
				r.play(readRecording(t, file))
				scores[i] = fmt.Sprintf("%s: %d/%d\n", name, r.matched, r.compared)
			})
		})
	}
	all.Wait()
	fmt.Print(strings.Join(scores, ""))
}

// exchange is one line of a recording.
type exchange struct {
	As, Method, Path, Encoding, Via, Wait, Parallel, Event, Note string

	Params map[string]any
	Racy   bool
	answer
	line int
}

type answer struct {
	Status int
	Reason string
	Body   any
}

func (a answer) data() any { return field(a.Body, "data") }

func field(value any, key string) any {
	fields, _ := value.(map[string]any)
	return fields[key]
}

func (e exchange) call() string { return e.Method + " " + strings.TrimPrefix(e.Path, "/api2/json") }

func readRecording(t *testing.T, file string) (exchanges []exchange) {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(text) {
		e := exchange{line: len(exchanges) + 1}
		if err := decode(line, &e); err != nil {
			t.Fatalf("%s:%d: %v", file, e.line, err)
		}
		exchanges = append(exchanges, e)
	}
	return exchanges
}

func decode(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

type replay struct {
	t                 *testing.T
	name              string
	server            *pvesim.Server
	client            *http.Client
	live              map[string]string // by recorded value: UPIDs, digests, secrets
	tokens            map[string]string // secrets by token id
	failedTasks       map[string]bool   // by recorded UPID
	ticket, csrf      string
	unserved          unserved
	matched, compared int
}

func newReplay(t *testing.T, name, schemaDir string) *replay {
	major, _, _ := strings.Cut(strings.TrimPrefix(name, "pve-"), ".")
	release, err := strconv.Atoi(major)
	if err != nil {
		t.Fatalf("%s names no release", name)
	}
	if _, err := os.Stat(schemaDir); err != nil {
		schemaDir = ""
	}
	// HA makes its rounds only where the recorder waited, so a slow machine changes nothing.
	server, err := pvesim.Start(pvesim.Options{World: lab(release), SchemaDir: schemaDir, HADelay: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(server.CACertificate()))
	return &replay{
		t: t, name: name, server: server, live: serveImages(t), tokens: map[string]string{}, failedTasks: map[string]bool{},
		client: &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, IdleConnTimeout: time.Second}},
	}
}

func (r *replay) play(exchanges []exchange) {
	for _, e := range exchanges {
		if exit, ended := field(e.data(), "exitstatus").(string); ended && exit != "OK" && !strings.HasPrefix(exit, "WARNINGS") {
			r.failedTasks[fmt.Sprint(field(e.data(), "upid"))] = true
		}
	}
	for len(exchanges) > 0 {
		n := 1
		for n < len(exchanges) && exchanges[0].Parallel != "" && exchanges[n].Parallel == exchanges[0].Parallel {
			n++
		}
		if exchanges[0].Parallel == "" {
			r.step(exchanges[0])
		} else {
			r.race(exchanges[:n])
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
	if r.unserved.skips(e, r.failedTasks) {
		return
	}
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
	if found := r.server.SchemaViolations()[violations:]; e.Status == http.StatusOK && len(found) > 0 && !newerThanSchema(e) {
		r.t.Errorf("line %d: Proxmox accepted what the schema check refuses: %s", e.line, found[0])
	}
	if e.Racy && difference != "" {
		return // only one of the possible answers
	}
	r.compared++
	if difference == "" {
		r.matched++
	} else if reason := knownDifference(e); reason != "" {
		r.t.Logf("line %d: %s: known difference: %s", e.line, e.call(), reason)
	} else {
		r.t.Errorf("line %d: %s %.200v: %s", e.line, e.call(), fmt.Sprint(e.Params), difference)
	}
}

func (r *replay) poll(e exchange, done func(answer) bool) answer {
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		if a := r.send(e); done(a) || time.Now().After(deadline) {
			return a
		}
	}
}

var timePassed = regexp.MustCompile(`(\d+) s later`)

// sleep gives HA a round for every ten seconds that the recorder let pass.
func (r *replay) sleep(note string) {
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

// learn notes the live counterparts of values that later requests send back.
func (r *replay) learn(e exchange, got answer) {
	if id, ok := e.data().(string); ok && (strings.HasPrefix(id, "UPID:") || e.call() == "POST /cluster/sdn/lock") {
		r.live[id] = fmt.Sprint(got.data())
	}
	text := func(a answer, key string) string {
		value, _ := field(a.data(), key).(string)
		return value
	}
	for _, key := range []string{"digest", "ticket"} {
		if text(e.answer, key) != "" {
			r.live[text(e.answer, key)] = text(got, key)
		}
	}
	if id := text(got, "full-tokenid"); id != "" && e.Method == http.MethodPost {
		r.tokens[id] = text(got, "value")
	}
	if text(got, "username") == "root@pam" {
		r.ticket, r.csrf = text(got, "ticket"), text(got, "CSRFPreventionToken")
	}
}
