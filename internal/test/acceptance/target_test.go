package acceptance

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"terraform-provider-pve/internal/test/testenv"
	"terraform-provider-pve/internal/test/testenv/expect"
)

// The variables that a user sets, beside the provider's own.
const (
	imageVariable   = "PVE_ACC_IMAGE"
	storageVariable = "PVE_ACC_STORAGE"
	bridgeVariable  = "PVE_ACC_BRIDGE"
	idsVariable     = "PVE_ACC_VM_IDS"
	vipVariable     = "PVE_ACC_API_VIP"
	sdnVariable     = "PVE_ACC_SDN_CIDR"
	haVariable      = "PVE_ACC_HA"
	cephVariable    = "PVE_ACC_CEPH"
)

// The variables that the harness sets.
const (
	nameVariable       = "TESTENV_ACCEPTANCE_NAME"
	kubeconfigVariable = "TESTENV_ACCEPTANCE_KUBECONFIG"
)

// settings is an environment.
type settings map[string]string

// allows tells whether an optional variable is set, and not to false.
func (s settings) allows(variable string) bool { return s[variable] != "" && s[variable] != "false" }

// passedOn is the way to Proxmox and to downloads, and the tests' inputs. Other variables could reach a
// cluster that is in use, as PVE_KUBECONFIG does, or switch a guard off, as PVE_FORCE_REMOVAL does.
var passedOn = regexp.MustCompile(`^(PVE_(ENDPOINT|API_TOKEN|CA_CERTIFICATE|INSECURE|REGION|SSH_.*|ACC_.*)|SSH_AUTH_SOCK|SSL_CERT_(FILE|DIR)|(?i:(https?|no)_proxy))$`)

func usersSettings(environ []string) settings {
	kept := settings{}
	for _, variable := range environ {
		if name, value, _ := strings.Cut(variable, "="); passedOn.MatchString(name) {
			kept[name] = value
		}
	}
	return kept
}

// anchored makes the paths in s mean the same in any folder and under any HOME. They are relative to dir.
func (s settings) anchored(dir, home string) settings {
	out := maps.Clone(s)
	if out["PVE_SSH_KNOWN_HOSTS"] == "" {
		if path := filepath.Join(home, ".ssh", "known_hosts"); exists(path) {
			out["PVE_SSH_KNOWN_HOSTS"] = path
		}
	}
	for _, name := range []string{"PVE_CA_CERTIFICATE", "PVE_SSH_PRIVATE_KEY", "PVE_SSH_KNOWN_HOSTS", imageVariable} {
		path := filepath.Join(dir, s[name])
		if below, found := strings.CutPrefix(s[name], "~/"); found {
			path = filepath.Join(home, below)
		}
		if s[name] != "" && !filepath.IsAbs(s[name]) && exists(path) {
			out[name] = path
		}
	}
	return out
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// idRange is the VM ids that a scenario may take.
type idRange struct{ first, last int }

func (r idRange) holds(id int) bool { return r.first <= id && id <= r.last }

// check returns the range of ids, or all that is wrong with the settings.
func (s settings) check() (idRange, error) {
	var errs []error
	for _, variable := range [][2]string{
		{"PVE_ENDPOINT", "the URL of a Proxmox host"},
		{"PVE_API_TOKEN", "an API token"},
		{imageVariable, "the URL or the path of a Debian or Ubuntu cloud image"},
		{storageVariable, "a storage for VM disks that can take snapshots"},
		{bridgeVariable, "a bridge with DHCP"},
	} {
		if s[variable[0]] == "" {
			errs = append(errs, fmt.Errorf("Set %s to %s.", variable[0], variable[1]))
		}
	}
	for _, name := range []string{haVariable, cephVariable} {
		if s.allows(name) && s[name] != "true" {
			errs = append(errs, fmt.Errorf("%s is %q. Set it to true or false.", name, s[name]))
		}
	}
	from, to, _ := strings.Cut(s[idsVariable], "-")
	first, firstErr := strconv.Atoi(from)
	last, lastErr := strconv.Atoi(to)
	if firstErr != nil || lastErr != nil || first < 100 || last < first {
		errs = append(errs, fmt.Errorf("%s is %q. Set it to a range of VM ids from 100 up that the tests may take, such as 8800-8899.", idsVariable, s[idsVariable]))
	}
	return idRange{first, last}, errors.Join(errs...)
}

// target is the cluster that a scenario runs against, and the part of it that the scenario may use.
type target struct {
	t   *testing.T
	api *testenv.API
	env settings
	// name is new for each run of a scenario. It has eight letters and digits, the most that an SDN zone's can have.
	name string
	ids  idRange
	// interrupted is closed by Ctrl-C, in the process that runs the steps.
	interrupted <-chan struct{}
}

func newTarget(t *testing.T, env settings) *target {
	ids, err := env.check()
	must(t, err)
	return &target{t: t, api: testenv.NewAPI(t, env), env: env, name: env[nameVariable], ids: ids}
}

var must = expect.NoError
