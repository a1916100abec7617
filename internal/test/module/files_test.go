package module

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"terraform-provider-pve/internal/pve/token"
	"terraform-provider-pve/internal/test/testenv/expect"
)

func TestACAFileReachesTheAddonAndABadFileOrListIsNamedAsWritten(t *testing.T) {
	t.Parallel()
	w := start(t)
	page := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { _, _ = rw.Write([]byte("<html>")) }))
	defer page.Close()
	ccm := fmt.Sprintf("ccm = { ca_certificate = %q }", filepath.Join(w.ws.Dir, "proxmox.pem"))
	image := fmt.Sprintf(`image = { url = "%s/node.raw", checksum = "%[1]s/SHA256SUMS" }`, page.URL)
	w.ws.AddModule().Write(call(staticCluster, lone, w.loopback(), ccm, "template = null", image)).Run("get")
	w.ws.Try("plan").ExpectError("ccm.ca_certificate", "no such file").ExpectError("image.checksum", "web page")

	w.ws.WriteFile("proxmox.pem", w.CACertificate())
	w.ws.Write(call(staticCluster, lone, w.loopback(), ccm)).Apply()
	expect.Equal(t, "the number of regions that the CCM can verify", len(w.installedTokens(token.CCM)), 1)
}
