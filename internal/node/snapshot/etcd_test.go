package snapshot

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-pve/internal/client/etcd"
)

func TestTheEtcdPathStartsAtHomeWithEitherSlash(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	if err := os.Mkdir(filepath.Join(home, "backups"), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"~/backups", `~\backups`} {
		err := CheckEtcd(etcd.Access{Endpoints: []string{"127.0.0.1"}}, path)
		if err == nil || !strings.Contains(err.Error(), "is a directory") {
			t.Errorf("%s was not taken for the directory in the home: %v", path, err)
		}
	}
}
