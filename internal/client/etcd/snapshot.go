package etcd

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

// Download is a verified snapshot that lies beside its path until it is kept.
type Download struct{ temporary, path string }

// Download streams a snapshot into a file that only its owner can read. The caller has to Discard it.
func (c *Client) Download(ctx context.Context, path string) (*Download, error) {
	source, err := c.source(ctx)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".etcd-snapshot-*.part")
	if err != nil {
		return nil, err
	}
	d := &Download{file.Name(), path}
	if err = c.stream(ctx, source.endpoint, file); err == nil {
		err = errors.Join(file.Sync(), verify(file))
	}
	if err = errors.Join(err, file.Close()); err != nil {
		d.Discard()
		return nil, fmt.Errorf("from member %s: %w", source.Name, err)
	}
	return d, nil
}

// source prefers the leader, which has every write. A member that knows no leader may be far behind.
func (c *Client) source(ctx context.Context) (Member, error) {
	all, err := c.Members(ctx)
	if err != nil {
		return Member{}, err
	}
	member, ok := all.healthyVoter()
	if !ok {
		return Member{}, fmt.Errorf("no member has a leader, so none is known to be up to date: %s", all)
	}
	return member, nil
}

func (c *Client) stream(ctx context.Context, endpoint string, to io.Writer) error {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, TLS: c.tls, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	defer client.Close()
	chunks, err := etcdserverpb.NewMaintenanceClient(client.ActiveConnection()).Snapshot(ctx, &etcdserverpb.SnapshotRequest{})
	for err == nil {
		var chunk *etcdserverpb.SnapshotResponse
		if chunk, err = chunks.Recv(); err == nil {
			_, err = to.Write(chunk.Blob)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// verify reads the file back. etcd ends a snapshot with the SHA-256 of the database before it.
func verify(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	size := info.Size() - sha256.Size
	if size <= 0 {
		return errors.New("the snapshot is empty")
	}
	hash, want := sha256.New(), make([]byte, sha256.Size)
	if _, err := io.Copy(hash, io.NewSectionReader(file, 0, size)); err != nil {
		return err
	}
	if _, err := file.ReadAt(want, size); err != nil {
		return err
	}
	if !bytes.Equal(hash.Sum(nil), want) {
		return errors.New("the snapshot does not match its checksum")
	}
	return nil
}

// Keep puts the snapshot at its path in one step, over any earlier file.
func (d *Download) Keep() error {
	if err := os.Rename(d.temporary, d.path); err != nil {
		return err
	}
	// Not every system can sync a directory, and the file is in place either way.
	if dir, err := os.Open(filepath.Dir(d.path)); err == nil {
		_ = errors.Join(dir.Sync(), dir.Close())
	}
	return nil
}

// Discard does nothing to a snapshot that was kept.
func (d *Download) Discard() { _ = os.Remove(d.temporary) }
