package conformance

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"
)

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
	for i, line := range bytes.Split(text, []byte("\n")) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		e := exchange{line: i + 1}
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
