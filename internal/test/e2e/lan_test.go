//go:build e2e

package e2e_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-pve/internal/pvesim/kubesim/daemon"
	"terraform-provider-pve/internal/test/testenv/need"
)

const (
	// gateway is the bridge, which leads nowhere. It is also the DHCP and DNS server, the mirror and the load balancer.
	gateway               = "10.20.0.1"
	firstLease, lastLease = 100, 139
	ipv6Network           = "fd20::/64"
)

// lan is the guests' network.
type lan struct {
	t       *testing.T
	group   *daemon.Group
	logs    string
	dnsmasq *exec.Cmd
}

func startLAN(t *testing.T, logs string) *lan {
	links, err := net.Interfaces()
	must(t, err)
	for _, link := range links {
		if link.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp {
			t.Fatalf("%s is up, so this is no new network namespace: run `make e2e`", link.Name)
		}
	}
	// Without an address of its own, the bridge would change it as guests come and go.
	ip(t, "link set lo up", "link add vmbr0 address 02:00:00:00:00:01 type bridge", "address add "+gateway+"/24 dev vmbr0", "link set vmbr0 up")
	t.Cleanup(func() {
		links, err := net.Interfaces()
		must(t, err)
		for _, link := range links {
			if link.Name == "vmbr0" || strings.HasPrefix(link.Name, "tap") {
				ip(t, "link delete "+link.Name)
			}
		}
	})

	l := &lan{t: t, logs: logs}
	l.group, err = daemon.NewGroup("lan")
	must(t, err)
	t.Cleanup(func() { must(t, l.group.Close()) })
	l.dnsmasq = l.start("dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--no-ping", "--interface=vmbr0",
		"--local=/test/", "--host-record=mirror.test,"+gateway, "--dhcp-authoritative", "--dhcp-leasefile="+filepath.Join(l.group.Dir, "leases"),
		"--dhcp-hostsfile="+l.write("reservations", ""), fmt.Sprintf("--dhcp-range=10.20.0.%d,10.20.0.%d,2m", firstLease, lastLease))
	return l
}

// reserve gives a NIC another address from its next renewal on.
func (l *lan) reserve(mac, address string) {
	l.write("reservations", mac+","+address+"\n")
	must(l.t, l.dnsmasq.Process.Signal(syscall.SIGHUP))
}

// advertiseIPv6 makes the bridge a router that guests take an address and a default route from.
func (l *lan) advertiseIPv6() {
	ip(l.t, "address add fd20::1/64 dev vmbr0 nodad")
	// Otherwise its neighbour advertisements deny that it is a router, and guests drop the route. This is the test's own namespace.
	must(l.t, os.WriteFile("/proc/sys/net/ipv6/conf/vmbr0/forwarding", []byte("1"), 0o600))
	l.start("dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--port=0", "--interface=vmbr0", "--leasefile-ro", "--enable-ra", "--dhcp-range=fd20::,ra-only")
}

// startLoadBalancer spreads port 6443 over whichever leases have an API server that is ready.
func (l *lan) startLoadBalancer() {
	var config strings.Builder
	config.WriteString(`
global
	maxconn 400
defaults
	mode tcp
	timeout connect 1s
	timeout check 5s
	timeout client 1h
	timeout server 1h
	option redispatch 1
listen api
	bind ` + gateway + `:6443
	option httpchk GET /readyz
	default-server check check-ssl verify none inter 1s fall 2 rise 1
`)
	for host := firstLease; host <= lastLease; host++ {
		fmt.Fprintf(&config, "\tserver lease%d 10.20.0.%[1]d:6443\n", host)
	}
	l.start("haproxy", "-db", "-f", l.write("haproxy.cfg", config.String()))
}

func (l *lan) write(name, content string) string {
	path := filepath.Join(l.group.Dir, name)
	must(l.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (l *lan) start(program string, args ...string) *exec.Cmd {
	log, err := os.OpenFile(filepath.Join(l.logs, program+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(l.t, err)
	defer log.Close()
	cmd := exec.Command(need.Program(l.t, program), args...)
	cmd.Stdout, cmd.Stderr = log, log
	l.group.Adopt(cmd)
	must(l.t, cmd.Start())
	l.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // The next test needs its ports.
	})
	return cmd
}

func ip(t *testing.T, commands ...string) {
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("ip %q: %v: %s", commands, err, output)
	}
}
