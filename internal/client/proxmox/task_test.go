package proxmox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"terraform-provider-pve/internal/base/problem"
)

const testUPID = "UPID:pve2:00001234:00ABCDEF:6700AAAA:qmclone:9000:tf@pve!ci:"

var taskRunning = answering(`{"status":"running"}`)

func taskEnded(exitStatus string) http.HandlerFunc {
	return answering(fmt.Sprintf(`{"status":"stopped","exitstatus":%q}`, exitStatus))
}

// taskHandler starts a task on pve2 for any write, and serves its status and its log there alone.
func taskHandler(status http.HandlerFunc, log ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch task := apiRoot + "/nodes/pve2/tasks/" + testUPID; {
		case r.Method != http.MethodGet:
			answering(strconv.Quote(testUPID))(w, r)
		case r.URL.Path == task+"/status":
			status(w, r)
		case r.URL.Path == task+"/log":
			start, _ := strconv.Atoi(r.FormValue("start"))
			limit, _ := strconv.Atoi(r.FormValue("limit"))
			var page []string
			for _, line := range log[start:min(start+limit, len(log))] {
				page = append(page, fmt.Sprintf(`{"t":%q}`, line))
			}
			_, _ = fmt.Fprintf(w, `{"total":%d,"data":[%s]}`, len(log), strings.Join(page, ","))
		default:
			refusing("400 no such task", "")(w, r)
		}
	}
}

func runClone(ctx context.Context, c *Client) error {
	return c.Task(ctx, http.MethodPost, "/nodes/pve1/qemu/9000/clone", nil)
}

func TestAnInstantTaskCostsOnePoll(t *testing.T) {
	e := startEndpoint(t, taskHandler(taskEnded("OK")))
	if err := runClone(t.Context(), clientFor(t, e.URL)); err != nil || e.requests.Load() != 2 {
		t.Fatalf("%d requests, %v", e.requests.Load(), err)
	}
}

func TestATaskIsFollowedThroughErrorsAndAnotherEndpoint(t *testing.T) {
	primary := startEndpoint(t, taskHandler(inTurn(taskRunning, hangingUp)))
	fallback := startEndpoint(t, taskHandler(inTurn(refusing("595 No route to host", ""), refusing("500 busy", ""), taskEnded("OK"))))
	if err := runClone(t.Context(), clientFor(t, primary.URL, fallback.URL)); err != nil || fallback.requests.Load() != 3 {
		t.Fatalf("%d requests, %v", fallback.requests.Load(), err)
	}
}

func TestATaskWithWarningsSucceedsAndShowsThem(t *testing.T) {
	e := startEndpoint(t, taskHandler(taskEnded("WARNINGS: 1"), "copying", "WARN: thin pool is overcommitted", "TASK WARNINGS: 1"))
	ctx, warnings := problem.Collect(t.Context())
	if err := runClone(ctx, clientFor(t, e.URL)); err != nil || len(warnings.List()) != 1 {
		t.Fatalf("%v, %v", warnings.List(), err)
	}
	wantWords(t, warnings.List()[0], "qmclone 9000 on pve2", "thin pool is overcommitted")
}

func TestAFailedTaskShowsTheEndOfALongLog(t *testing.T) {
	log := append(slices.Repeat([]string{"transferred"}, logPageLines+100), "No space left on device")
	err := runClone(t.Context(), clientFor(t, startEndpoint(t, taskHandler(taskEnded("clone failed"), log...)).URL))
	var task *TaskError
	if wantWords(t, err, "clone failed", "No space left"); !errors.As(err, &task) || len(task.LogTail) != logTailLines || IsOutcomeUnknown(err) {
		t.Fatalf("%#v", err)
	}
}

func TestATaskThatCannotBeFollowedHasAnUnknownOutcome(t *testing.T) {
	err := runClone(t.Context(), clientFor(t, startEndpoint(t, taskHandler(refusing("403 Permission check failed", ""))).URL))
	if !IsOutcomeUnknown(err) || IsForbidden(err) {
		t.Errorf("with its status refused: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	e := startEndpoint(t, taskHandler(func(w http.ResponseWriter, r *http.Request) { cancel(); taskRunning(w, r) }))
	if err := runClone(ctx, clientFor(t, e.URL)); !IsOutcomeUnknown(err) || !errors.Is(err, context.Canceled) {
		t.Errorf("when interrupted: %v", err)
	}
}

func TestAnUploadHasALengthAndItsFieldsInOrderAfterAFailover(t *testing.T) {
	received := make(chan string, 1)
	e := startEndpoint(t, func(w http.ResponseWriter, r *http.Request) {
		if parts, err := r.MultipartReader(); err == nil && r.ContentLength > 0 {
			var seen []string
			for part, err := parts.NextPart(); err == nil; part, err = parts.NextPart() {
				content, _ := io.ReadAll(part)
				seen = append(seen, part.FormName()+"/"+part.FileName()+"="+string(content))
			}
			received <- strings.Join(seen, " ")
		}
		taskHandler(taskEnded("OK"))(w, r)
	})
	open := func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("image")), nil }
	if err := clientFor(t, stoppedEndpoint(t), e.URL).Upload(t.Context(), "pve1", "local", "import", "a.raw", 5, "ab12", open); err != nil || len(received) != 1 {
		t.Fatalf("%d uploads, %v", len(received), err)
	}
	if got := <-received; got != "content/=import checksum-algorithm/=sha256 checksum/=ab12 filename/a.raw=image" {
		t.Fatal(got)
	}
}

func TestALoneHostLendsTheClusterItsName(t *testing.T) {
	const host = `{"type":"node","name":"pve1","ip":"192.0.2.1","online":1}`
	for data, want := range map[string]string{
		"[" + host + "]": "&{pve1 [{pve1 192.0.2.1 true}]}",
		`[{"type":"node","name":"pve2","online":0},{"type":"cluster","name":"dc","quorate":0},` + host + "]": "&{dc [{pve1 192.0.2.1 true} {pve2  false}]}",
	} {
		if status, err := clientFor(t, startEndpoint(t, answering(data)).URL).ClusterStatus(t.Context()); fmt.Sprint(status) != want {
			t.Errorf("%v, %v; want %s", status, err, want)
		}
	}
}
