package token_test

import (
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

const onSDN = `sdn = pve_sdn_network.prod`

func network(lines string) string {
	return "resource \"pve_sdn_network\" \"prod\" {\nname = \"prod\"\ncidr = \"10.50.0.0/24\"\n" + lines + "\n}\n"
}

func TestOnAnSDNTheURLKeepsOffTheExitHost(t *testing.T) {
	t.Parallel()
	_, ws := start(t)
	ws.Write(network("") + token("ccm", onSDN)).Apply()
	first := issued(ws, ccm)
	expect.Contains(t, "the configuration", ws.Resource(ccm).Get("config_yaml").String(), "https://192.0.2.12:8006/api2/json")

	ws.Write(network(`primary_exit_host = "pve2"`) + token("ccm", onSDN)).Apply()
	expect.Equal(t, "the url", ws.Resource(ccm).Get("url").String(), "https://192.0.2.11:8006/api2/json")
	expect.Equal(t, "the token is kept", issued(ws, ccm) == first, true)
}

func TestALoneExitHostIsToldOfItsSysctl(t *testing.T) {
	t.Parallel()
	_, ws := start(t, testenv.WithHosts(1, 32))
	ws.Write(network("")+token("ccm", onSDN)).Plan().ExpectWarning("Run on pve1", "net.ipv4.tcp_l3mdev_accept = 1")
}
