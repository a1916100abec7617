package connection

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-framework/types/basetypes"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/ssh"
	"terraform-provider-pve/internal/provider/kit"
)

type sshModel struct {
	Username   types.String  `tfsdk:"username"`
	PrivateKey types.String  `tfsdk:"private_key"`
	Password   types.String  `tfsdk:"password"`
	Agent      types.Bool    `tfsdk:"agent"`
	KnownHosts types.String  `tfsdk:"known_hosts"`
	Addresses  types.Map     `tfsdk:"addresses"`
	Bastion    *bastionModel `tfsdk:"bastion"`
}

type bastionModel struct {
	Address    types.String `tfsdk:"address"`
	Username   types.String `tfsdk:"username"`
	PrivateKey types.String `tfsdk:"private_key"`
	Password   types.String `tfsdk:"password"`
}

func newSSH(ctx context.Context, block types.Object, env Environment, resolve func(context.Context, string) (string, error)) (*ssh.Client, error) {
	cfg, sources, err := readSSH(ctx, block, env)
	if err != nil {
		return nil, err
	}
	client, err := ssh.New(cfg, resolve)
	// The ssh package knows only the arguments' names.
	var p *problem.Problem
	if errors.As(err, &p) {
		for attribute, source := range sources {
			if source.isSet() && !source.isArgument && strings.Contains(p.Detail, attribute) {
				return nil, problem.New(p.Summary, "%s The value comes from %s.", p.Detail, source)
			}
		}
	}
	return client, err
}

// readSSH also returns where the value of each argument came from.
func readSSH(ctx context.Context, block types.Object, env Environment) (ssh.Config, map[string]setting, error) {
	if !kit.FullyKnown(ctx, block) {
		return ssh.Config{}, nil, ErrUnknown
	}
	var m sshModel
	if !block.IsNull() {
		if diags := block.As(ctx, &m, basetypes.ObjectAsOptions{}); diags.HasError() {
			return ssh.Config{}, nil, fmt.Errorf("reading the provider's ssh: %s", diags.Errors()[0].Detail())
		}
	}

	username := argument("ssh.username", m.Username).or(env.variable("PVE_SSH_USERNAME"))
	key, password := argument("ssh.private_key", m.PrivateKey), argument("ssh.password", m.Password)
	if !key.isSet() && !password.isSet() {
		key, password = env.variable("PVE_SSH_PRIVATE_KEY"), env.variable("PVE_SSH_PASSWORD")
	}
	agent := boolArgument("ssh.agent", m.Agent).or(env.variable("PVE_SSH_AGENT"))
	if !first(username, key, password).isSet() {
		username = env.variable("PROXMOX_VE_SSH_USERNAME")
		key, password = env.variable("PROXMOX_VE_SSH_PRIVATE_KEY"), env.variable("PROXMOX_VE_SSH_PASSWORD")
		agent = agent.or(env.variable("PROXMOX_VE_SSH_AGENT"))
	}

	knownHosts := argument("ssh.known_hosts", m.KnownHosts).or(env.variable("PVE_SSH_KNOWN_HOSTS"))
	sources := map[string]setting{"ssh.username": username, "ssh.private_key": key, "ssh.agent": agent, "ssh.known_hosts": knownHosts}

	cfg := ssh.Config{
		Username:   username.trimmed(),
		PrivateKey: key.value,
		Password:   password.password(),
		KnownHosts: knownHosts.value,
		Addresses:  kit.KnownStringMap(m.Addresses),
	}
	if b := m.Bastion; b != nil {
		cfg.Bastion = &ssh.Bastion{
			Address:    b.Address.ValueString(),
			Username:   b.Username.ValueString(),
			PrivateKey: b.PrivateKey.ValueString(),
			Password:   argument("ssh.bastion.password", b.Password).password(),
		}
	}
	var agentErr, addressErr error
	if agent.isSet() {
		cfg.Agent = new(bool)
		*cfg.Agent, agentErr = agent.bool()
	}
	if m.Addresses.IsNull() {
		sources["ssh.addresses"] = env.variable("PVE_SSH_ADDRESSES")
		cfg.Addresses, addressErr = ssh.ParseAddresses(sources["ssh.addresses"].trimmed())
	}
	return cfg, sources, errors.Join(agentErr, addressErr)
}
