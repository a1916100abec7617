package testenv

import (
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// NewAddonAPI connects as the CCM or the CSI driver does: from nothing but the data of its Secret,
// which must name the simulator's region alone.
func NewAddonAPI(t testing.TB, secret map[string][]byte) *API {
	t.Helper()
	var file struct {
		Clusters []struct {
			URL, Region string
			Insecure    bool
			ID          string `yaml:"token_id"`
			Secret      string `yaml:"token_secret"`
		}
	}
	must(t, yaml.Unmarshal(secret["config.yaml"], &file))
	if len(file.Clusters) != 1 || file.Clusters[0].Region != "pve-dc1" || !strings.HasSuffix(file.Clusters[0].URL, "/api2/json") {
		t.Fatalf("the add-on's configuration is\n%s", secret["config.yaml"])
	}
	c := file.Clusters[0]
	return NewAPI(t, map[string]string{
		"PVE_ENDPOINT": c.URL, "PVE_API_TOKEN": c.ID + "=" + c.Secret,
		"PVE_CA_CERTIFICATE": string(secret["ca.crt"]), "PVE_INSECURE": strconv.FormatBool(c.Insecure),
	})
}
