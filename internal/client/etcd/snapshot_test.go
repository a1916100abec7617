package etcd

import (
	"bytes"
	"crypto/sha256"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestOnlyAWholeSnapshotPassesVerification(t *testing.T) {
	database := bytes.Repeat([]byte("page"), 1024)
	sum, ofNothing := sha256.Sum256(database), sha256.Sum256(nil)
	whole := slices.Concat(database, sum[:])
	for name, content := range map[string][]byte{
		"whole": whole, "cut off": whole[:2048], "without its checksum": database,
		"damaged": slices.Concat([]byte("x"), whole[1:]), "empty": ofNothing[:],
	} {
		path := filepath.Join(t.TempDir(), "etcd.db")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		if err := verify(file); (err == nil) != (name == "whole") {
			t.Errorf("a snapshot that is %s gives %v", name, err)
		}
		_ = file.Close()
	}
}
