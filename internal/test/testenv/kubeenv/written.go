package kubeenv

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"terraform-provider-pve/internal/pvesim/kubesim/etcd"
)

// keysSince asks etcd for the API server's keys that were written after a revision, and for the present revision.
func keysSince(ctx context.Context, store *etcd.Cluster, revision int64) (keys []string, present int64, _ error) {
	client, err := store.HTTPClient()
	if err != nil {
		return nil, 0, err
	}
	query, err := json.Marshal(struct {
		From     []byte `json:"key"`
		To       []byte `json:"range_end"`
		KeysOnly bool   `json:"keys_only"`
		Oldest   int64  `json:"min_mod_revision"`
	}{[]byte("/registry/"), []byte("/registry0"), true, revision + 1})
	if err != nil {
		return nil, 0, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, store.Members[0].ClientURL+"/v3/kv/range", bytes.NewReader(query))
	if err != nil {
		return nil, 0, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, 0, fmt.Errorf("etcd's gateway answers %s", response.Status)
	}
	var answer struct {
		Header struct {
			Revision int64 `json:",string"`
		}
		KVs []struct{ Key []byte }
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	for _, entry := range answer.KVs {
		keys = append(keys, string(entry.Key))
	}
	return keys, answer.Header.Revision, err
}

// storedAs has the resources that etcd keeps under another name.
var storedAs = map[string]string{"nodes": "minions", "services": "services/specs", "endpoints": "services/endpoints"}

// kindsOf picks the kinds that the keys belong to. After a key that it cannot place, it returns all kinds.
func kindsOf(keys []string, all []schema.GroupVersionResource) (kinds []schema.GroupVersionResource) {
	for _, key := range keys {
		i := slices.IndexFunc(all, func(kind schema.GroupVersionResource) bool {
			return strings.HasPrefix(key, "/registry/"+cmp.Or(storedAs[kind.Resource], kind.Resource)+"/")
		})
		if i < 0 {
			return all
		}
		if !slices.Contains(kinds, all[i]) {
			kinds = append(kinds, all[i])
		}
	}
	return kinds
}
