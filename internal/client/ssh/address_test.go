package ssh_test

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"testing"

	"terraform-provider-pve/internal/client/ssh"
	"terraform-provider-pve/internal/test/testenv/openssh"
)

func TestAddressesAreReadWithOrWithoutPort(t *testing.T) {
	got, err := ssh.ParseAddresses(" a=192.0.2.1, b = PVE2.example.com:2222,c=2001:DB8::11,d=[2001:db8::11],e=[2001:db8::11]:23,f=ssh://pve6,\n")
	must(t, err)
	want := map[string]string{
		"a": "192.0.2.1:22", "b": "pve2.example.com:2222", "c": "[2001:db8::11]:22",
		"d": "[2001:db8::11]:22", "e": "[2001:db8::11]:23", "f": "pve6:22",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for _, bad := range []string{"192.0.2.1", "=x", "a=", "a=x:0", "a=x:65536", "a=x:ssh", "a=root@x", "a=192.0.2.1/24", "a=x,a=y", "a=x b=y"} {
		_, err := ssh.ParseAddresses(bad)
		wantProblem(t, err, "PVE_SSH_ADDRESSES")
	}
}

func TestAnyAddressAndPortSurviveParsing(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	for i := range 500 {
		raw := make([]byte, []int{4, 16}[i%2])
		_, _ = random.Read(raw)
		ip, _ := netip.AddrFromSlice(raw)
		full := netip.AddrPortFrom(ip, uint16(random.Uint64()%65535+1)).String()
		got, err := ssh.ParseAddresses("a=" + full + ",b=" + ip.String())
		if err != nil || got["a"] != full || got["b"] != netip.AddrPortFrom(ip, 22).String() {
			t.Fatalf("%s: got %v, %v", full, got, err)
		}
	}
}

func listen(t *testing.T) net.Listener {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// hangingUp returns an address at which something other than sshd answers.
func hangingUp(t *testing.T) string {
	listener := listen(t)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestUnreachableAddressNamesItsOrigin(t *testing.T) {
	address, cfg := hangingUp(t), ssh.Config{Agent: new(false), KnownHosts: tempFile(t, "")}
	client, err := ssh.New(cfg, func(context.Context, string) (string, error) { return address, nil })
	must(t, err)
	wantProblem(t, client.Check(t.Context(), host, t.TempDir()),
		"Cannot reach pve1", "root at "+address, "from Proxmox's cluster status", `ssh.addresses = { "pve1" =`)

	wantProblem(t, check(t, cfg), "address of pve1 is not known", "not in the cluster", "ssh.addresses")
}

func TestCancellingEndsAHandshakeThatHangs(t *testing.T) {
	listener := listen(t)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		conn, err := listener.Accept()
		if cancel(); err == nil {
			<-t.Context().Done()
			_ = conn.Close()
		}
	}()
	client := newClient(t, ssh.Config{Agent: new(false), KnownHosts: tempFile(t, ""), Addresses: map[string]string{host: listener.Addr().String()}})
	if err := client.Check(ctx, host, t.TempDir()); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the cancellation", err)
	}
}

func TestHostIsReachedOverIPv6(t *testing.T) {
	if !openssh.Available(t) {
		return
	}
	wantDelivery(t, newClient(t, configFor(openssh.StartOn(t, "::1"))))
}

func TestBastionCarriesTheConnectionAndIsNamedWhenItFails(t *testing.T) {
	if !openssh.Available(t) {
		return
	}
	server, bastion := openssh.Start(t), openssh.Start(t)
	jumper := bastion.AddUser(t, openssh.Account{Shell: "nologin"})
	cfg := configFor(server)
	cfg.Bastion = &ssh.Bastion{Address: bastion.Address, Username: jumper, PrivateKey: bastion.Key.Private}
	wantProblem(t, check(t, cfg), "host key of the bastion is not known")

	cfg.KnownHosts += bastion.KnownHosts
	client := newClient(t, cfg)
	wantDelivery(t, client)
	bastion.DropConnections()
	wantDelivery(t, client)
	if got := strings.Count(bastion.Log(), "Accepted publickey for "+jumper); got != 2 {
		t.Errorf("%d logins on the bastion, want 2", got)
	}

	cfg.Addresses[host] = hangingUp(t)
	wantProblem(t, check(t, cfg), "Cannot reach pve1", "through the bastion "+bastion.Address)

	cfg.Bastion.PrivateKey = ""
	wantProblem(t, check(t, cfg), "login to the bastion was refused", "ssh.bastion.username")
}
