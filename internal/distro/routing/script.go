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

// Script is a POSIX shell script that needs ip and nft. With the argument `watch` it stays, and
// puts back what goes missing. Only parsed addresses reach it.
func (n Network) Script() string {
	vip := ""
	if n.VIP.IsValid() {
		vip = n.VIP.String()
	}
	return strings.NewReplacer("@NIC@", Interface, "@SUBNET@", n.Subnet.String(), "@GATEWAY@", n.Gateway.String(), "@VIP@", vip).Replace(routing)
}

// InstallScript is a script for cloud-init that makes Script a systemd service.
func (n Network) InstallScript() string {
	return strings.Replace(install, "@ROUTING@\n", n.Script(), 1)
}
