package cephsim

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"maps"
	"regexp"
	"time"
)

// entity is a cephx user.
type entity struct {
	Name string            `json:"entity"`
	Key  string            `json:"key"`
	Caps map[string]string `json:"caps"`
}

func (c *Cluster) addEntity(name string, caps map[string]string) {
	// A key is its cipher (1 is AES), its time of creation, its length and the secret.
	now, secret := time.Now(), make([]byte, 16)
	_, _ = rand.Read(secret)
	key := binary.LittleEndian.AppendUint32([]byte{1, 0}, uint32(now.Unix()))
	key = binary.LittleEndian.AppendUint32(key, uint32(now.Nanosecond()))
	key = append(append(key, 16, 0), secret...)
	c.entities[name] = &entity{name, base64.StdEncoding.EncodeToString(key), caps}
}

var entityName = regexp.MustCompile(`^(auth|mon|osd|mds|mgr|client)\.`)

// named checks the entity's name before it runs a command.
func named(run func(*Cluster, arguments) Result) func(*Cluster, arguments) Result {
	return func(c *Cluster, a arguments) Result {
		if !entityName.MatchString(a.word(0)) {
			return refuse(einval, "invalid entity_auth %s", a.word(0))
		}
		return run(c, a)
	}
}

func (c *Cluster) authGet(a arguments) Result {
	e := c.entities[a.word(0)]
	if e == nil {
		return refuse(enoent, "failed to find %s in keyring", a.word(0))
	}
	keyring := e.keyring()
	for _, daemon := range names(e.Caps) {
		keyring = append(keyring, fmt.Sprintf("\tcaps %s = %q", daemon, e.Caps[daemon]))
	}
	result := a.show([]*entity{e}, keyring...)
	result.Stderr = "exported keyring for " + e.Name + "\n"
	return result
}

func (e *entity) keyring() []string { return []string{"[" + e.Name + "]", "\tkey = " + e.Key} }

func (c *Cluster) authGetKey(a arguments) Result {
	e := c.entities[a.word(0)]
	switch {
	case e == nil:
		return refuse(enoent, "don't have %s", a.word(0))
	case a.json():
		return a.show(object{"key": e.Key})
	}
	return Result{Stdout: e.Key}
}

// authGetOrCreate compares only the caps that it is given.
func (c *Cluster) authGetOrCreate(a arguments, caps map[string]string) Result {
	if c.entities[a.word(0)] == nil {
		c.addEntity(a.word(0), caps)
	}
	e := c.entities[a.word(0)]
	for _, daemon := range names(caps) {
		if held, ok := e.Caps[daemon]; !ok || held != caps[daemon] {
			return refuse(einval, "key for %s exists but cap %s does not match", e.Name, daemon)
		}
	}
	return a.show([]*entity{e}, e.keyring()...)
}

func (c *Cluster) authAdd(a arguments, caps map[string]string) Result {
	e := c.entities[a.word(0)]
	switch {
	case e == nil:
		c.addEntity(a.word(0), caps)
		return done("added key for %s", a.word(0))
	case !maps.Equal(e.Caps, caps):
		return refuse(einval, "entity %s exists but caps do not match", e.Name)
	}
	return Result{}
}

func (c *Cluster) authCaps(a arguments, caps map[string]string) Result {
	e := c.entities[a.word(0)]
	if e == nil {
		return refuse(enoent, "couldn't find entry %s", a.word(0))
	}
	e.Caps = caps
	return done("updated caps for %s", e.Name)
}

func (c *Cluster) authRemove(a arguments) Result {
	if c.entities[a.word(0)] == nil {
		return done("entity %s does not exist", a.word(0))
	}
	delete(c.entities, a.word(0))
	return done("updated")
}

func (c *Cluster) authList(a arguments) Result {
	all, plain := []*entity{}, []string{}
	for _, name := range names(c.entities) {
		e := c.entities[name]
		all, plain = append(all, e), append(plain, name, "\tkey: "+e.Key)
		for _, daemon := range names(e.Caps) {
			plain = append(plain, fmt.Sprintf("\tcaps: [%s] %s", daemon, e.Caps[daemon]))
		}
	}
	result := a.show(object{"auth_dump": all}, plain...)
	if !a.json() {
		result.Stderr = "installed auth entries:\n\n"
	}
	return result
}
