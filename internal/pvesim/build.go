package pvesim

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"terraform-provider-pve/internal/pvesim/acl"
)

// build turns a World into live state.
func (s *Server) build(w World) error {
	if w.Release != 8 && w.Release != 9 {
		return fmt.Errorf("release must be 8 or 9, not %d", w.Release)
	}
	if len(w.Hosts) == 0 {
		return errors.New("a world needs at least one host")
	}
	maps.Copy(s.datacenter, w.Options)
	s.mappings = slices.Clone(w.PCIMappings)
	for _, h := range w.Hosts {
		h.Root = cmp.Or(h.Root, filepath.Join(s.scratch, "hosts", h.Name))
		if err := os.MkdirAll(h.Root, 0o755); err != nil {
			return err
		}
		s.hosts = append(s.hosts, &host{Host: h, booted: time.Now().Add(-time.Hour)})
	}
	for _, st := range w.Storages {
		if err := s.buildStorage(st); err != nil {
			return fmt.Errorf("storage %s: %w", st.ID, err)
		}
	}
	for _, v := range w.VMs {
		if err := s.buildVM(v); err != nil {
			return fmt.Errorf("VM %d: %w", v.ID, err)
		}
	}
	for _, ct := range w.Containers {
		v, err := s.place(ct.ID, ct.Host, config{"name": ct.Name, "memory": strconv.Itoa(cmp.Or(ct.MemoryMiB, 512))})
		if err != nil {
			return fmt.Errorf("container %d: %w", ct.ID, err)
		}
		if v.container = true; ct.Running {
			v.run = &run{started: time.Now()}
		}
	}
	s.buildAccess(w)
	s.buildCeph(w.Ceph)
	return nil
}

func (s *Server) buildStorage(w Storage) error {
	settings := config{"content": strings.Join(w.Content, ","), "path": w.Path, "nodes": strings.Join(w.Hosts, ",")}
	maps.Copy(settings, w.Settings)
	maps.DeleteFunc(settings, func(_, value string) bool { return value == "" })
	if w.Shared {
		settings["shared"] = "1"
	}
	if w.Disabled {
		settings["disable"] = "1"
	}
	st, err := s.addStorage(w.ID, w.Type, settings, w.SizeGiB)
	if err != nil {
		return err
	}
	for _, v := range w.Volumes {
		ref, err := st.parse(v.Name)
		if err != nil {
			return err
		}
		for _, h := range s.hosts {
			if v.Host != "" && v.Host != h.Name {
				continue
			}
			if err := ref.seed(h, cmp.Or(v.SizeBytes, int64(len(v.Data))), v.Data); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Server) place(id int, hostName string, c config) (*vm, error) {
	h := s.hostNamed(hostName)
	if h == nil {
		return nil, fmt.Errorf("no host is named %q", hostName)
	}
	if s.vms[id] != nil {
		return nil, errors.New("the id is used twice")
	}
	return s.addVM(id, h, c), nil
}

func (s *Server) buildVM(w VM) error {
	c := config{}
	maps.Copy(c, w.Config)
	v, err := s.place(w.ID, w.Host, c)
	if err != nil {
		return err
	}
	for _, d := range c.volumes() {
		ref, err := s.volumeRef(d.file())
		if err != nil {
			return err
		}
		if ref.find(v.host) == nil {
			if err := ref.seed(v.host, cmp.Or(d.size(), cloudInitSize), nil); err != nil {
				return err
			}
		}
	}
	if !w.Running {
		return nil
	}
	return s.systemJob(v.host).powerOn(v)
}

func (s *Server) buildAccess(w World) {
	for _, u := range append([]User{{ID: acl.Root}}, w.Users...) {
		user := acl.NewUser(u.Password)
		for _, t := range u.Tokens {
			user.Tokens[t.Name] = &acl.Token{Secret: cmp.Or(t.Secret, uuid.NewString()), Separated: t.PrivilegeSeparation}
		}
		s.access.Users[u.ID] = user
	}
	root := s.access.Users[acl.Root]
	root.Password = cmp.Or(root.Password, rand.Text())
	if root.Tokens[adminToken] == nil {
		root.Tokens[adminToken] = &acl.Token{Secret: uuid.NewString()}
	}
	for name, privileges := range w.Roles {
		s.access.Roles[name] = sortedSet(privileges)
	}
	for _, e := range w.ACL {
		s.access.Entries[acl.Entry{Path: acl.CleanPath(e.Path), Subject: e.Subject, Role: e.Role}] = !e.NoPropagate
	}
	for _, p := range w.Pools {
		pool := acl.NewPool(p.Comment)
		for _, id := range p.VMs {
			pool.VMs[id] = true
		}
		for _, id := range p.Storages {
			pool.Storages[id] = true
		}
		s.access.Pools[p.ID] = pool
	}
}
