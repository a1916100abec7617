// Package inprocess lets a test call the provider's Go packages against the simulator, with no CLI.
// Such a call takes milliseconds, so it is the way to test what the code does to Proxmox.
//
//	sim := testenv.Start(t)
//	inprocess.Try(t, func(ctx context.Context) error {
//		return sdn.Service{API: inprocess.Client(t, sim)}.Delete(ctx, "prod")
//	}).ExpectError("still use")
package inprocess

import (
	"context"
	"crypto/x509"
	"fmt"
	"testing"

	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/client/ssh"
	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// Client returns a new client that acts as the administrator.
func Client(t testing.TB, sim *testenv.Sim) *proxmox.Client {
	t.Helper()
	return ClientAs(t, sim, sim.AdminToken())
}

// ClientAs returns a new client that uses the token.
func ClientAs(t testing.TB, sim *testenv.Sim, token string) *proxmox.Client {
	t.Helper()
	cas := x509.NewCertPool()
	cas.AppendCertsFromPEM([]byte(sim.CACertificate()))
	api, err := proxmox.New(proxmox.Config{Endpoints: []string{sim.URL()}, Token: token, Trust: proxmox.Trust{CAs: cas}})
	expect.NoError(t, err)
	return api
}

// SSH returns a client for the hosts that the PVE_SSH_* variables in env name. It reaches no other.
func SSH(t testing.TB, env map[string]string) *ssh.Client {
	t.Helper()
	addresses, err := ssh.ParseAddresses(env["PVE_SSH_ADDRESSES"])
	expect.NoError(t, err)
	config := ssh.Config{
		Username: env["PVE_SSH_USERNAME"], PrivateKey: env["PVE_SSH_PRIVATE_KEY"], KnownHosts: env["PVE_SSH_KNOWN_HOSTS"],
		Addresses: addresses, Agent: new(false),
	}
	client, err := ssh.New(config, func(_ context.Context, host string) (string, error) {
		return "", fmt.Errorf("the test has no address for %s", host)
	})
	expect.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}
