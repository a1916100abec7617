package routing

import (
	_ "embed"
	"strings"
)

var (
	//go:embed guest/routing.sh
	routing string
	//go:embed guest/install.sh
	install string
)

// Routing is a POSIX shell script that needs ip and nft. With the argument `watch` it stays, and
// puts back what goes missing. Only parsed addresses reach it.
func (n Network) Routing() string {
	vip := ""
	if n.VIP.IsValid() {
		vip = n.VIP.String()
	}
	return strings.NewReplacer("@NIC@", Interface, "@SUBNET@", n.Subnet.String(), "@GATEWAY@", n.Gateway.String(), "@VIP@", vip).Replace(routing)
}

// Installer is a script for cloud-init that makes Routing a systemd service.
func (n Network) Installer() string {
	return strings.Replace(install, "@ROUTING@\n", n.Routing(), 1)
}
