package ceph

import (
	"context"
	"encoding/json"

	"terraform-provider-pve/internal/base/problem"
)

const markVersion = 1

// mark says what we make, and is written before it. It lies in the monitors' key-value store, since
// a cephx client has no comment.
//
// A client's mark lasts only until its key is handed to Terraform. From then on the key in state is
// the proof, so that a second configuration with the same name cannot take the client over.
// A pool's mark lasts as long as the pool.
type mark struct {
	Version int    `json:"version"`
	Client  string `json:"client"`
	Pool    string `json:"pool"`
	// PoolID is 0 until the pool is made and initialised.
	PoolID int64 `json:"pool_id,omitempty"`
	// MinSize is set only in the mark of a resize.
	MinSize int64 `json:"min_size,omitempty"`
}

func clientMarkKey(name string) string { return "terraform-provider-pve/client/" + name }

func poolMarkKey(name string) string { return "terraform-provider-pve/pool/" + name }

func resizeMarkKey(name string) string { return "terraform-provider-pve/resize/" + name }

// readMark returns the zero mark if there is none.
func (a *Admin) readMark(ctx context.Context, key string) (mark, error) {
	output, err := a.ceph(ctx, "config-key", "get", key)
	if exited(err, statusNotFound) {
		return mark{}, nil
	}
	if err != nil {
		return mark{}, err
	}
	var m mark
	if decode(output, &m, "ceph config-key get") != nil || m.Version != markVersion {
		return mark{}, problem.New("Ceph holds a mark that this provider cannot read",
			"`ceph config-key get %s` shows it. Upgrade the provider if a newer one wrote it. Otherwise remove it with `ceph config-key rm`.", key)
	}
	return m, nil
}

func (a *Admin) writeMark(ctx context.Context, key string, m mark) error {
	m.Version = markVersion
	text, err := json.Marshal(m)
	if err == nil {
		_, err = a.ceph(ctx, "config-key", "set", key, string(text))
	}
	return err
}

func (a *Admin) removeMark(ctx context.Context, key string) error {
	_, err := a.ceph(ctx, "config-key", "rm", key)
	return err
}
