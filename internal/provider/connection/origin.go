package connection

import (
	"context"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"terraform-provider-pve/internal/base/problem"
)

// AcceptVariable holds the identity of a Proxmox that has taken the recorded one's place. As it names
// one, a value that is left in the environment accepts no other.
const AcceptVariable = "PVE_ACCEPT_PROXMOX"

// Evidence is what a Proxmox shows of a resource whose state does not say where it lives.
type Evidence int

const (
	// Unsure is an object that is out of reach, or has nothing but its name to be known by.
	Unsure Evidence = iota
	// Proven is an object with the state's UUID or mark.
	Proven
	// Absent is an object that would count as gone.
	Absent
)

// EvidenceOf takes whether the object is proven to be there, and whether it may be.
func EvidenceOf(proven, possible bool) Evidence {
	switch {
	case proven:
		return Proven
	case possible:
		return Unsure
	}
	return Absent
}

// origin is what a run knows of the Proxmox that it talks to.
type origin struct {
	identityCall singleflight.Group
	identity     atomic.Pointer[string]
	// searchTurn lets one resource look for proof at a time, since the first proof serves all.
	searchTurn sync.Mutex
	// searches is shared by all who are looking, or are waiting to.
	searches sync.RWMutex
	proven   atomic.Bool
}

// Identity asks Proxmox once in a run.
func (s *Set) Identity(ctx context.Context) (string, error) {
	api, err := s.Proxmox()
	if err != nil {
		return "", err
	}
	if _, err, _ = s.origin.identityCall.Do("", func() (any, error) {
		if s.origin.identity.Load() != nil {
			return nil, nil
		}
		identity, err := api.Identity(ctx)
		if err == nil {
			s.origin.identity.Store(&identity)
		}
		return nil, err
	}); err != nil {
		return "", err
	}
	return *s.origin.identity.Load(), nil
}

// CheckOrigin fails unless a resource may be read, changed or taken for gone in this Proxmox. It
// returns what the resource's state is to record, which stays empty until there is proof.
func (s *Set) CheckOrigin(ctx context.Context, recorded string, seek func() (Evidence, error)) (string, error) {
	identity, err := s.Identity(ctx)
	if err != nil {
		return recorded, err
	}
	return s.origin.check(identity, recorded, strings.TrimSpace(os.Getenv(AcceptVariable)), seek)
}

// unidentified is accepted in place of the identity of a Proxmox that does not give it.
const unidentified = "unidentified"

func (o *origin) check(identity, recorded, accepted string, seek func() (Evidence, error)) (string, error) {
	record, name := identity, identity
	if identity == "" {
		record, name = recorded, unidentified
	}
	switch {
	case accepted == name, identity != "" && recorded == identity:
		o.proven.Store(true)
		return record, nil
	case identity != "" && recorded != "":
		return recorded, problem.New("This is not the Proxmox that the state belongs to",
			"The state was made on the Proxmox whose root CA has the fingerprint %s..., and the endpoint's has %s.... "+
				"Nothing was changed or forgotten. Correct endpoint, fallback_endpoints or PVE_ENDPOINT.\n\n%s", recorded, identity, acceptAdvice(name))
	}
	evidence, err := o.search(seek)
	if evidence == Absent && err == nil {
		o.searches.Lock() // Those who are looking at the same time may yet find proof.
		defer o.searches.Unlock()
	}
	switch {
	case o.proven.Load():
		return record, nil
	case err != nil || evidence == Unsure:
		return recorded, err
	}
	return recorded, problem.New("This Proxmox may not be the one that the state belongs to",
		"It does not have this resource, and nothing else has shown it to be the right Proxmox, so the resource is not taken for deleted. "+
			"Check endpoint, fallback_endpoints and PVE_ENDPOINT.\n\n%s", acceptAdvice(name))
}

func (o *origin) search(seek func() (Evidence, error)) (Evidence, error) {
	o.searches.RLock()
	defer o.searches.RUnlock()
	o.searchTurn.Lock()
	defer o.searchTurn.Unlock()
	if o.proven.Load() {
		return Proven, nil
	}
	evidence, err := seek()
	if evidence == Proven && err == nil {
		o.proven.Store(true)
	}
	return evidence, err
}

func acceptAdvice(identity string) string {
	return "If the endpoint is right, as after a reinstall or a new CA, run once with " + AcceptVariable + "=" + identity +
		". Whatever this Proxmox lacks then counts as deleted."
}
