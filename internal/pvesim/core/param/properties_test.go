package param_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"strconv"
	"testing"

	"terraform-provider-pve/internal/pvesim/core/param"
)

func TestPrintedPropertiesParseBack(t *testing.T) {
	format := param.Properties{Default: "file", Keys: param.Set{"file": param.String, "size": param.DiskSize, "ssd": param.Bool}}
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		size := random.Int64N(4096) << (10 * random.IntN(4))
		values := map[string]string{"file": fmt.Sprint("store:", random.Int()), "size": param.FormatSize(size), "ssd": strconv.Itoa(random.IntN(2))}
		text := format.Print(values)
		problems := param.Set{"disk": format.Spec()}.Check(url.Values{"disk": {text}}, 9)
		if got := format.Parse(text); len(problems) > 0 || !maps.Equal(got, values) || param.ParseSize(got["size"]) != size {
			t.Fatalf("%q read back as %v, with problems %v", text, got, problems)
		}
	}
}
