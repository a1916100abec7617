// Package connection reads the provider block and hands resources their ways out: to Proxmox,
// to its hosts over SSH, and to Kubernetes. Nothing is dialled until a resource makes a request.
package connection

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/client/kube"
	"terraform-provider-pve/internal/client/proxmox"
	"terraform-provider-pve/internal/client/ssh"
	"terraform-provider-pve/internal/cluster/addons"
	"terraform-provider-pve/internal/cluster/forecast"
	"terraform-provider-pve/internal/cluster/queue"
	"terraform-provider-pve/internal/node"
	"terraform-provider-pve/internal/node/preflight"
	"terraform-provider-pve/internal/node/spec"
	"terraform-provider-pve/internal/pve/permission"
	"terraform-provider-pve/internal/pve/token"
)

// ErrUnknown says that a connection depends on values that are known only at apply. A plan
// skips its checks then, and a refresh keeps the state that it has.
var ErrUnknown = errors.New("the connection's settings depend on values that are not known until apply; " +
	"apply the resources that they come from first, with -target")

// Set is the provider data that every resource receives.
type Set struct {
	configured  bool
	api         *proxmox.Client
	apiErr      error
	nodes       *node.Service
	preflight   *preflight.Checker
	permissions *permission.Checker
	region      setting
	ssh         *ssh.Client
	sshErr      error

	statusMu sync.Mutex
	status   *proxmox.ClusterStatus

	kubernetes     types.Object
	kubeconfigPath string
	kubeMu         sync.Mutex
	kubeClients    map[kube.Access]*kube.Client
	queues         queue.Set
	report         report
	origin         origin
	edit           atomic.Bool
	forecastOnce   sync.Once
	forecast       *forecast.Forecast
}

// Validate checks the arguments that are known. It looks at neither the environment nor files,
// since `validate` runs where those are absent.
func Validate(ctx context.Context, m Model) error {
	none := func(string) string { return "" }
	_, apiErr := readAPI(ctx, m, none, false)
	_, regionErr := readRegion(m, none)
	_, levelErr := readPermissionCheck(m, none)
	return errors.Join(apiErr, regionErr, levelErr)
}

// New fails for settings that are malformed. Those that are missing or unknown fail only the
// resources that need them.
func New(ctx context.Context, m Model, env Environment, userAgent string) (*Set, error) {
	api, apiErr := readAPI(ctx, m, env, true)
	region, regionErr := readRegion(m, env)
	level, levelErr := readPermissionCheck(m, env)
	if err := errors.Join(apiErr, regionErr, levelErr); err != nil {
		return nil, err
	}
	s := &Set{
		configured:     true,
		apiErr:         api.unusable,
		region:         region,
		kubernetes:     m.Kubernetes,
		kubeconfigPath: env.variable("PVE_KUBECONFIG").trimmed(),
		kubeClients:    map[kube.Access]*kube.Client{},
	}
	s.queues.Parallelism = parallelism(env, cliArguments())
	if s.apiErr == nil {
		api.config.UserAgent = userAgent
		if s.api, apiErr = proxmox.New(api.config); apiErr != nil {
			return nil, apiErr
		}
		s.permissions = permission.NewChecker(s.api, subject(api.config), level)
		s.nodes = node.NewService(node.Connections{
			API: s.api, Region: s.Region, SSH: s.SSH, Cloned: s.grantDisks, DefaultKubernetes: s.HasKubernetes(types.ObjectNull(nil)),
			CopiesPerStorage: int(m.CopiesPerStorage.ValueInt64()),
		})
		s.preflight = preflight.New(s.nodes)
	}

	s.ssh, s.sshErr = newSSH(ctx, m.SSH, env, s.hostAddress)
	// Most configurations never use SSH, and a variable meant for another tool must not stop them.
	if s.sshErr != nil && !errors.Is(s.sshErr, ErrUnknown) && !m.SSH.IsNull() {
		return nil, s.sshErr
	}
	return s, nil
}

// From returns the Set in a Configure request's provider data. Until the provider is configured,
// that is one whose connections all answer ErrUnknown.
func From(providerData any) *Set {
	if s, _ := providerData.(*Set); s != nil {
		return s
	}
	return &Set{apiErr: ErrUnknown, sshErr: ErrUnknown, region: setting{unknown: true}}
}

func (s *Set) Proxmox() (*proxmox.Client, error) { return s.api, s.apiErr }

// Nodes returns the one service that sees all of this provider's creates in flight.
func (s *Set) Nodes() (*node.Service, error) { return s.nodes, s.apiErr }

// Preflight returns what checks nodes' plans against Proxmox. It is nil where Nodes fails.
func (s *Set) Preflight() *preflight.Checker { return s.preflight }

// NodesInRegion is Nodes and Region, which provider ids are made from.
func (s *Set) NodesInRegion(ctx context.Context) (nodes *node.Service, region string, err error) {
	if nodes, err = s.Nodes(); err == nil {
		region, err = s.Region(ctx)
	}
	return nodes, region, err
}

// SSH returns the client for the Proxmox hosts.
func (s *Set) SSH() (*ssh.Client, error) { return s.ssh, s.sshErr }

// Region returns the configured region, or else asks Proxmox for the cluster's name.
func (s *Set) Region(ctx context.Context) (string, error) {
	if s.region.unknown {
		return "", ErrUnknown
	}
	if s.region.isSet() {
		return s.region.trimmed(), nil
	}
	status, err := s.clusterStatus(ctx)
	if proxmox.IsForbidden(err) {
		return "", s.regionForbidden(ctx)
	}
	if err != nil {
		return "", err
	}
	if err := addons.CheckRegion(status.Name); err != nil {
		return "", problem.New("The Proxmox cluster's name cannot be the region",
			"The name is %q, but %w. Set region in the provider block, or PVE_REGION.", status.Name, err)
	}
	return status.Name, nil
}

func (s *Set) hostAddress(ctx context.Context, host string) (string, error) {
	status, err := s.clusterStatus(ctx)
	if err != nil && !proxmox.IsForbidden(err) {
		return "", err
	}
	reason := "Only a caller with Sys.Audit on / may read the hosts' addresses"
	if err == nil {
		for _, member := range status.Hosts {
			if member.Name == host && member.IP != "" {
				return member.IP, nil
			}
		}
		reason = "The cluster lists no address for it"
	}
	return "", problem.New("The SSH address of "+host+" is not known",
		"%s. Add %s to ssh.addresses in the provider block, or to PVE_SSH_ADDRESSES.", reason, host)
}

// clusterStatus is asked for once, since only names and addresses are taken from it.
func (s *Set) clusterStatus(ctx context.Context) (*proxmox.ClusterStatus, error) {
	if s.apiErr != nil {
		return nil, s.apiErr
	}
	s.statusMu.Lock()
	defer s.statusMu.Unlock()
	var err error
	if s.status == nil {
		s.status, err = s.api.ClusterStatus(ctx)
	}
	return s.status, err
}

// Forecast returns what this run's plans have in common.
func (s *Set) Forecast() *forecast.Forecast {
	s.forecastOnce.Do(func() { s.forecast = forecast.New(s) })
	return s.forecast
}

// grantDisks only warns: the node is of use without volumes, and the token's next plan shows the missing ACL.
func (s *Set) grantDisks(ctx context.Context, desired spec.Node) {
	if err := token.GrantNewNode(ctx, s.api, desired.Cluster, desired.Pool); err != nil {
		problem.Warn(ctx, problem.New("The CSI driver may not attach volumes to "+desired.Name+" yet",
			"Its user could not be granted the VM's disks: %w. The next apply of its pve_csi_token does that.", err))
	}
}

// cliArguments returns the command line of the CLI that started the provider, on systems that have /proc.
func cliArguments() []string {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", os.Getppid()))
	return strings.Split(string(line), "\x00")
}

// parallelism returns the CLI's -parallelism, which the plugin protocol does not carry, or 0 if it is not set.
func parallelism(env Environment, arguments []string) (slots int) {
	command := "apply"
	if slices.Contains(arguments, "destroy") {
		command = "destroy"
	}
	// The CLI puts them in this order, and the last one counts.
	arguments = slices.Concat(strings.Fields(env("TF_CLI_ARGS_"+command)), strings.Fields(env("TF_CLI_ARGS")), arguments)
	for i, argument := range arguments {
		flag, value, joined := strings.Cut(argument, "=")
		if !joined && i+1 < len(arguments) {
			value = arguments[i+1]
		}
		if n, err := strconv.Atoi(strings.Trim(value, `"'`)); err == nil && n > 0 && (flag == "-parallelism" || flag == "--parallelism") {
			slots = n
		}
	}
	return slots
}
