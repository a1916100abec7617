// Command talosstandin stands in for the Talos provider 0.11, which needs booted Talos machines.
// It has the attributes that modules/talos uses. The real talosctl generates, patches and validates
// every configuration; nothing is dialled.
//
// It works in the directory TALOS_STANDIN: it reads `admin.json` there for the kubeconfig, writes
// each applied configuration to ADDRESS.yaml, and appends what it does to `log`.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
)

func main() {
	err := providerserver.Serve(context.Background(), func() provider.Provider { return standin{} }, providerserver.ServeOpts{Address: "terraform.local/siderolabs/talos"})
	if err != nil {
		log.Fatal(err)
	}
}

type standin struct{}

func (standin) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "talos"
}

func (standin) Schema(context.Context, provider.SchemaRequest, *provider.SchemaResponse)          {}
func (standin) Configure(context.Context, provider.ConfigureRequest, *provider.ConfigureResponse) {}

func (standin) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{
		func() datasource.DataSource { return machineConfiguration{} },
		func() datasource.DataSource { return clientConfiguration{} },
	}
}

func (standin) Resources(context.Context) []func() resource.Resource {
	var all []func() resource.Resource
	for _, k := range kinds {
		all = append(all, func() resource.Resource { return k })
	}
	return all
}

func file(name string) string { return filepath.Join(os.Getenv("TALOS_STANDIN"), name) }

func note(line string) error {
	f, err := os.OpenFile(file("log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = fmt.Fprintln(f, line)
	return err
}

func talosctl(ctx context.Context, args ...string) (string, error) {
	command := exec.CommandContext(ctx, os.Getenv("TALOSCTL"), args...)
	out, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("talosctl %s: %s", args[0], exit.Stderr)
	}
	return string(out), err
}

func flags(name string, values []string) []string {
	var all []string
	for _, value := range values {
		all = append(all, name+"="+value)
	}
	return all
}
