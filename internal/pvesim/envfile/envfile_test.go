package envfile_test

import (
	"maps"
	"path/filepath"
	"testing"

	"terraform-provider-pve/internal/pvesim/envfile"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestQuotesAndDollarsComeBackAsWritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "env")
	want := map[string]string{"PVE_CA_CERTIFICATE": `/it's $HOME/'\''`, "EMPTY": ""}
	expect.NoError(t, envfile.Write(path, want))
	if got, err := envfile.Read(path); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}
