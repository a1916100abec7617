package ceph

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"sync"

	"terraform-provider-pve/internal/base/problem"
)

// Spec is a client and its pool as the user wrote them.
type Spec struct {
	Name, Pool string
	// These are zero or nil where the user said nothing.
	Size, MinSize int64
	Autoscale     *bool
	DeletePool    bool
}

// Client is a cephx user.
type Client struct {
	Key  string
	Caps map[string]string
}

const poolProfile = "profile rbd pool="

// Caps are what ceph-csi needs for one pool.
func Caps(pool string) map[string]string {
	return map[string]string{"mon": "profile rbd", "osd": poolProfile + pool, "mgr": poolProfile + pool}
}

// onlyPool returns the pool to which the client is confined, if it is one for RBD in one pool.
func (c *Client) onlyPool() (string, bool) {
	pool, ok := strings.CutPrefix(c.Caps["osd"], poolProfile)
	return pool, ok && CheckPoolName(pool) == nil && c.Caps["mon"] == Caps(pool)["mon"]
}

// writing lets one client change at a time: Ceph cannot make a client or a pool only if it is absent.
var writing sync.Mutex

// Client returns nil if there is no such client.
func (a *Admin) Client(ctx context.Context, name string) (*Client, error) {
	var found []Client
	switch err := a.cephJSON(ctx, &found, "auth", "get", "client."+name); {
	case exited(err, statusNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	case len(found) != 1 || found[0].Key == "":
		return nil, fmt.Errorf("`ceph auth get` did not print one key for client.%s", name)
	}
	return &found[0], nil
}

// Create makes the pool if need be, and the client. It carries on after a create that was cut short.
func (a *Admin) Create(ctx context.Context, spec Spec) (*Client, *Pool, error) {
	writing.Lock()
	defer writing.Unlock()
	client, err := a.Client(ctx, spec.Name)
	if err != nil {
		return nil, nil, err
	}
	switch taken, err := a.taken(ctx, spec.Name, client); {
	case err != nil:
		return nil, nil, err
	case taken:
		return nil, nil, problem.At("name", "The Ceph client "+spec.Name+" already exists",
			"It may be someone else's, so it is left alone. If it is not yours, choose another name. %s",
			problem.ImportHint("pve_ceph_client", spec.Name))
	}
	pool, err := a.ensurePool(ctx, spec)
	if err != nil {
		return nil, nil, err
	}
	if client == nil {
		client, err = a.addClient(ctx, spec)
	} else {
		err = a.ensureCaps(ctx, spec, client)
	}
	if err == nil {
		err = a.removeMark(ctx, clientMarkKey(spec.Name))
	}
	return client, pool, err
}

// Taken reports whether Create would refuse this name.
func (a *Admin) Taken(ctx context.Context, name string) (bool, error) {
	client, err := a.Client(ctx, name)
	if err != nil {
		return false, err
	}
	return a.taken(ctx, name, client)
}

// taken is false for a client that a create of ours left unfinished.
func (a *Admin) taken(ctx context.Context, name string, client *Client) (bool, error) {
	if client == nil {
		return false, nil
	}
	begun, err := a.readMark(ctx, clientMarkKey(name))
	if err != nil {
		return false, err
	}
	return begun.Client != name || !maps.Equal(client.Caps, Caps(begun.Pool)), nil
}

func (a *Admin) addClient(ctx context.Context, spec Spec) (*Client, error) {
	if err := a.writeMark(ctx, clientMarkKey(spec.Name), mark{Client: spec.Name, Pool: spec.Pool}); err != nil {
		return nil, err
	}
	var made []Client
	if err := a.cephJSON(ctx, &made, capsCommand("get-or-create", spec)...); err != nil {
		return nil, err
	}
	if len(made) != 1 || made[0].Key == "" {
		return nil, fmt.Errorf("`ceph auth get-or-create` did not print one key for client.%s", spec.Name)
	}
	return &Client{Key: made[0].Key, Caps: Caps(spec.Pool)}, nil
}

// Update repairs the pool, and the caps of the client that has this key.
func (a *Admin) Update(ctx context.Context, spec Spec, key string) (*Pool, error) {
	writing.Lock()
	defer writing.Unlock()
	client, err := a.Client(ctx, spec.Name)
	if err != nil {
		return nil, err
	}
	if client == nil || client.Key != key {
		return nil, problem.New("The Ceph client "+spec.Name+" has changed since the plan", "It is gone or has another key, so nothing was done. Plan again.")
	}
	pool, err := a.ensurePool(ctx, spec)
	if err != nil {
		return nil, err
	}
	return pool, a.ensureCaps(ctx, spec, client)
}

func (a *Admin) ensureCaps(ctx context.Context, spec Spec, client *Client) error {
	if maps.Equal(client.Caps, Caps(spec.Pool)) {
		return nil
	}
	_, err := a.ceph(ctx, capsCommand("caps", spec)...)
	return err
}

func capsCommand(verb string, spec Spec) []string {
	caps := Caps(spec.Pool)
	return []string{"auth", verb, "client." + spec.Name, "mon", caps["mon"], "osd", caps["osd"], "mgr", caps["mgr"]}
}

// Import returns an existing client's key and pool. It refuses a client that may do more than use one RBD pool.
func (a *Admin) Import(ctx context.Context, name string) (key, pool string, err error) {
	client, err := a.Client(ctx, name)
	if err != nil {
		return "", "", err
	}
	if client == nil {
		return "", "", problem.New("The Ceph client "+name+" does not exist", "`ceph auth ls` on a host lists those that do.")
	}
	pool, confined := client.onlyPool()
	if !confined {
		return "", "", problem.New("The Ceph client "+name+" is not one for a single RBD pool",
			"Its caps are %q, and managing it would take rights from whoever uses them. Create a new client, or first run:\n\n"+
				"  ceph auth caps client.%s mon 'profile rbd' osd 'profile rbd pool=POOL' mgr 'profile rbd pool=POOL'", client.Caps, name)
	}
	return client.Key, pool, nil
}

var (
	// A pool's name stands unquoted in caps, where a space or a comma would begin another grant.
	validName    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$`)
	reservedName = regexp.MustCompile(`^(admin|bootstrap-.*|(crash|ceph-exporter|rgw|radosgw|nfs|rbd-mirror|cephfs-mirror|mon|osd|mgr|mds)(\..*)?)$`)
)

// CheckPoolName says why a pool cannot have this name.
func CheckPoolName(name string) error {
	if !validName.MatchString(name) {
		return errors.New("use 1 to 100 letters, digits, `.`, `-` and `_`, beginning with a letter or a digit")
	}
	return nil
}

// CheckClientName says why a client of ours cannot have this name.
func CheckClientName(name string) error {
	switch {
	case strings.HasPrefix(name, "client."):
		return errors.New("leave out the prefix `client.`, which is added for you")
	case reservedName.MatchString(name):
		return errors.New("it belongs to Ceph's administrator or to one of its daemons, so choose another, such as the Kubernetes cluster's")
	}
	return CheckPoolName(name)
}
