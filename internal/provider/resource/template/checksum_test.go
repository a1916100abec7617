package template

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func withImage(url, checksum, listed string) model {
	text := types.StringType
	m := model{Image: types.ObjectValueMust(map[string]attr.Type{"url": text, "path": text, "checksum": text, "download": text}, map[string]attr.Value{
		"url": types.StringValue(url), "path": types.StringNull(), "checksum": types.StringValue(checksum), "download": types.StringNull(),
	})}
	if listed != "" {
		m.Listed = types.StringValue(listed)
	}
	return m
}

func TestAListIsReadOnlyWhenAnImageIsChosen(t *testing.T) {
	built, published := "sha256:"+strings.Repeat("0", 64), "sha256:"+strings.Repeat("1", 64)
	entries := fmt.Sprintf("%s  a.img\n%[1]s  b.img\n", published[len("sha256:"):])
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); r.URL.Path == "/SHA512SUMS" {
			_, _ = fmt.Fprintln(w, strings.Repeat("2", 128), "a.img")
		} else {
			_, _ = fmt.Fprint(w, entries)
		}
	}))
	defer server.Close()
	a, b, list := server.URL+"/a.img", server.URL+"/b.img", server.URL+"/SHA256SUMS"
	local := filepath.Join(t.TempDir(), "sums")
	expect.NoError(t, os.WriteFile(local, []byte(entries), 0o600))
	applied, literal := withImage(a, list, built), withImage(a, built, "")
	sized := func(size types.Int64) model { m := withImage(a, list, ""); m.DiskGiB = size; return m }
	const unknown = "<unknown>"

	for _, c := range []struct {
		name          string
		prior, plan   model
		want, warning string
		requests      int32
	}{
		{"a new template", model{}, withImage(a, list, ""), published, "", 1},
		{"no edit", applied, withImage(a, list, ""), built, "", 0},
		{"Packer's spelling", applied, withImage(a, "file:"+list, ""), built, "", 0},
		{"another image", applied, withImage(b, list, ""), published, "", 1},
		{"an edit that builds anyway", applied, sized(types.Int64Value(9)), published, "", 1},
		{"an edit that is not known yet", applied, sized(types.Int64Unknown()), unknown, "", 0},
		{"from no checksum", withImage(a, "", ""), withImage(a, list, ""), published, "", 1},
		{"from the same hash", withImage(a, published, ""), withImage(a, list, ""), published, "", 1},
		{"from an older hash", literal, withImage(a, list, ""), built, published, 1},
		{"from another algorithm", literal, withImage(a, server.URL+"/SHA512SUMS", ""), built, "", 1},
		{"back to a hash", applied, literal, "<null>", "", 0},
		{"a local list that has changed", withImage(a, "file:"+local, built), withImage(a, "file:"+local, ""), published, "", 0},
		{"a local list that is gone", withImage(a, "file:absent", built), withImage(a, "file:absent", ""), built, "", 0},
		{"a local list that is yet to come", model{}, withImage(a, "file:absent", ""), unknown, "Unless this apply makes absent", 0},
	} {
		requests.Store(0)
		ctx, warnings := problem.Collect(t.Context())
		spec, err := c.plan.spec(ctx)
		expect.NoError(t, cmp.Or(err, planChecksum(ctx, &spec, &c.plan, c.prior)))
		expect.Equal(t, c.name+": the checksum", strings.Trim(c.plan.Listed.String(), `"`), c.want)
		expect.Equal(t, c.name+": the requests", requests.Load(), c.requests)
		if got := fmt.Sprint(warnings.List()); !strings.Contains(got, c.warning) || c.warning == "" && got != "[]" {
			t.Errorf("%s: the warnings are %s", c.name, got)
		}
	}
}
