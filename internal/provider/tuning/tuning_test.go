package tuning

import "testing"

func TestTheSDKLogsOnlyWhenALogIsAskedFor(t *testing.T) {
	for entry, silenced := range map[string]bool{"HOME=/": true, "TF_LOG=": true, "TF_LOG=trace": false, "TF_LOG_PROVIDER=INFO": false} {
		if got := silencedLogs([]string{entry}); (len(got) > 0) != silenced {
			t.Errorf("with %s it switches off %q", entry, got)
		}
	}
}
