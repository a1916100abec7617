package pvesim_test

import (
	"errors"
	"net/http"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"terraform-provider-pve/internal/pvesim"
	"terraform-provider-pve/internal/pvesim/hostshell"
)

func (c *cluster) logIn(host string) *ssh.Client {
	c.t.Helper()
	shells, err := hostshell.Start(c, []string{host})
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { _ = shells.Close() })
	c.InstallCeph(shells)
	env, envErr := shells.Env(c.t.TempDir())
	known, knownErr := knownhosts.New(env["PVE_SSH_KNOWN_HOSTS"])
	key, keyErr := ssh.ParsePrivateKey([]byte(shells.PrivateKey()))
	if err := errors.Join(envErr, knownErr, keyErr); err != nil {
		c.t.Fatal(err)
	}
	client, err := ssh.Dial("tcp", shells.Addresses()[host], &ssh.ClientConfig{User: "root", Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, HostKeyCallback: known})
	if err != nil {
		c.t.Fatal(err)
	}
	return client
}

func TestSSHAndTheAPIShareOneCeph(t *testing.T) {
	c := startCeph(t, 9)
	c.must("POST "+cephPools, "name=-a;b")
	session, err := c.logIn("pve2").NewSession()
	if err != nil {
		t.Fatal(err)
	}
	if output, err := session.Output(`'rbd' ls --pool '-a;b' --format "json"`); err != nil || string(output) != "[]\n" {
		t.Errorf("got %q, %v", output, err)
	}
}

// asToken sends every request with another token.
type asToken struct {
	http.RoundTripper
	token string
}

func (a asToken) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "PVEAPIToken="+a.token)
	return a.RoundTripper.RoundTrip(r)
}

func TestAStorageAuditorOnlyReadsCeph(t *testing.T) {
	w := quickWorld()
	w.Users = append(w.Users, pvesim.User{ID: "audit@pve", Tokens: []pvesim.Token{{Name: "t"}}})
	w.Roles = map[string][]string{"Reader": {"Datastore.Audit"}}
	w.ACL = []pvesim.ACLEntry{{Path: "/", Subject: "audit@pve", Role: "Reader"}}
	c := start(t, pvesim.Options{World: w})
	c.client.Transport = asToken{c.client.Transport, c.Token("audit@pve!t")}
	contains(t, c.call("GET "+cephPools), "ceph-vm")
	contains(t, c.call("GET /nodes/pve1/ceph/cfg/value", "config-keys=global:fsid"), "403", "(/, Sys.Audit)")
	contains(t, c.call("POST "+cephPools, "name=k8s"), "403", "(/, Sys.Modify)")
	contains(t, c.call("DELETE "+cephPools+"/ceph-vm"), "403", "(/, Sys.Modify)")
}
