package connection

import (
	"strings"
	"testing"
)

func TestParallelismIsReadAsTheCLIReadsIt(t *testing.T) {
	for _, c := range []struct {
		line, all, apply string
		want             int
	}{
		{line: "tofu apply"},
		{line: "tofu apply -parallelism=2 plan", want: 2},
		{line: "tofu apply --parallelism 30", want: 30},
		{line: "tofu apply -var parallelism=3 -parallelism"},
		{line: "tofu apply", apply: `-no-color -parallelism="4"`, want: 4},
		{line: "tofu destroy", apply: "-parallelism=4"},
		{line: "tofu apply -parallelism=1", all: "-parallelism=5", want: 1},
	} {
		env := map[string]string{"TF_CLI_ARGS": c.all, "TF_CLI_ARGS_apply": c.apply}
		if got := parallelism(func(name string) string { return env[name] }, strings.Fields(c.line)); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
