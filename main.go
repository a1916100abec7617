// Command terraform-provider-pve is the Terraform and OpenTofu provider for Kubernetes on Proxmox VE.
package main

import (
	"context"
	"flag"
	"log"
	"runtime"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"terraform-provider-pve/internal/provider"
	"terraform-provider-pve/internal/provider/tuning"
)

// version is set by the linker in a release.
var version = "dev"

func main() {
	debug := flag.Bool("debug", false, "wait for a CLI to attach, so that a debugger can be used")
	flag.Parse()
	if !*debug {
		tuning.SilenceUnreadLogs()
	}
	defer runtime.KeepAlive(tuning.PaceCollector())

	options := providerserver.ServeOpts{Address: provider.Address, Debug: *debug}
	if err := providerserver.Serve(context.Background(), provider.New(version), options); err != nil {
		log.Fatal(err)
	}
}
