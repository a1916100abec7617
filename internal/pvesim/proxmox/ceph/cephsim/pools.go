package cephsim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const onlyRule = "replicated_rule"

type pool struct {
	id, size, minSize, placementGroups int
	name, autoscale                    string
	options                            map[string]float64
	applications                       map[string]map[string]string
	namespaces                         map[string]*namespace // the default one is ""
	initialized                        bool
}

func (c *Cluster) addPool(name string, groups int) *pool {
	c.lastPoolID++
	c.pools[name] = &pool{
		id: c.lastPoolID, name: name, size: 3, minSize: 2, placementGroups: groups, autoscale: "on",
		options: map[string]float64{}, applications: map[string]map[string]string{},
		namespaces: map[string]*namespace{"": newNamespace()},
	}
	return c.pools[name]
}

func onPool(run func(*pool, arguments) Result) func(*Cluster, arguments) Result {
	return func(c *Cluster, a arguments) Result {
		if p := c.pools[a.word(0)]; p != nil {
			return run(p, a)
		}
		return refuse(enoent, "unrecognized pool '%s'", a.word(0))
	}
}

func (c *Cluster) dumpRules(a arguments) Result {
	return a.show([]object{{"rule_id": 0, "rule_name": onlyRule, "type": 1}})
}

func (c *Cluster) listPools(a arguments) Result {
	poolNames, details, plain := []string{}, []object{}, []string{}
	for _, p := range slices.SortedFunc(maps.Values(c.pools), func(a, b *pool) int { return a.id - b.id }) {
		poolNames = append(poolNames, p.name)
		details = append(details, object{
			"pool_id": p.id, "pool_name": p.name, "type": 1, "size": p.size, "min_size": p.minSize, "crush_rule": 0,
			"pg_num": p.placementGroups, "pg_num_target": p.placementGroups, "pg_autoscale_mode": p.autoscale, "flags_names": "hashpspool",
			"erasure_code_profile": "", "options": p.options, "application_metadata": p.applications,
		})
		line := fmt.Sprintf("pool %d '%s' replicated size %d min_size %d crush_rule 0 object_hash rjenkins pg_num %d pgp_num %[5]d autoscale_mode %s flags hashpspool stripe_width 0",
			p.id, p.name, p.size, p.minSize, p.placementGroups, p.autoscale)
		if len(p.applications) > 0 {
			line += " application " + strings.Join(names(p.applications), ",")
		}
		plain = append(plain, line)
	}
	switch a.word(0) {
	case "":
		return a.show(poolNames, poolNames...)
	case "detail":
		return a.show(details, append(plain, "")...)
	}
	return refuse(einval, "invalid command")
}

func (c *Cluster) createPool(a arguments) Result {
	groups, err := strconv.Atoi(cmp.Or(a.word(1), "32"))
	switch {
	case err != nil:
		return refuse(einval, "invalid command")
	case c.pools[a.word(0)] != nil:
		return done("pool '%s' already exists", a.word(0))
	}
	return done("pool '%s' created", c.addPool(a.word(0), groups).name)
}

// deletePool does not look at what the pool holds.
func (c *Cluster) deletePool(a arguments) Result {
	name := a.word(0)
	switch {
	case c.pools[name] == nil:
		return done("pool '%s' does not exist", name)
	case a.word(1) != name || !a.has("yes-i-really-really-mean-it"):
		return refuse(eperm, "WARNING: this will *PERMANENTLY DESTROY* all data stored in pool %s.  If you are *ABSOLUTELY CERTAIN* "+
			"that is what you want, pass the pool name *twice*, followed by --yes-i-really-really-mean-it.", name)
	}
	delete(c.pools, name)
	return done("pool '%s' removed", name)
}

func (p *pool) get(a arguments) Result {
	values := object{
		"size": p.size, "min_size": p.minSize, "pg_num": p.placementGroups, "pgp_num": p.placementGroups, "crush_rule": onlyRule,
		"pg_autoscale_mode": p.autoscale, "hashpspool": true, "use_gmt_hitset": true, "fast_read": 0, "nodelete": false,
		"nopgchange": false, "nosizechange": false, "write_fadvise_dontneed": false, "noscrub": false, "nodeep-scrub": false,
	}
	for name, value := range p.options {
		values[name] = value
	}
	maps.DeleteFunc(values, func(name string, _ any) bool { return a.word(1) != "all" && a.word(1) != name })
	if len(values) == 0 {
		return refuse(enoent, "option '%s' is not set on pool '%s'", a.word(1), p.name)
	}
	var plain []string
	for _, name := range names(values) {
		plain = append(plain, fmt.Sprintf("%s: %v", name, values[name]))
	}
	values["pool"], values["pool_id"] = p.name, p.id
	return a.show(values, plain...)
}

func (p *pool) set(a arguments) Result {
	name, value := a.word(1), a.word(2)
	number, err := strconv.ParseFloat(value, 64)
	switch n := int(number); {
	case name == "crush_rule":
		if value != onlyRule {
			return refuse(enoent, "crush rule %s does not exist", value)
		}
	case name == "pg_autoscale_mode" && slices.Contains([]string{"on", "off", "warn"}, value):
		p.autoscale = value
	case err != nil || !(number >= 0 && number < 1<<63):
		return refuse(einval, "error parsing integer value '%s'", value)
	case name == "size" && n == 1:
		return refuse(eperm, "configuring pool size as 1 is disabled by default.")
	case name == "size" && (n < 1 || n > 10):
		return refuse(einval, "pool size must be between 1 and 10")
	case name == "size":
		if n != p.size {
			p.size, p.minSize = n, 2
		}
	case name == "min_size" && (n < 1 || n > p.size):
		return refuse(einval, "pool min_size must be between 1 and size, which is set to %d", p.size)
	case name == "min_size":
		p.minSize = n
	case name == "pg_num" && n > 0:
		p.placementGroups = n
	case name == "pg_num_min" && n > p.placementGroups:
		return refuse(einval, "specified pg_num_min %d > pg_num %d", n, p.placementGroups)
	case name == "pg_num_min", name == "target_size_bytes", name == "target_size_ratio":
		if p.options[name] = number; number == 0 {
			delete(p.options, name)
		}
	default:
		return refuse(einval, "invalid command")
	}
	return done("set pool %d %s to %s", p.id, name, value)
}

func (p *pool) getApplication(a arguments) Result {
	application, key := a.word(1), a.word(2)
	keys, enabled := p.applications[application]
	value, set := keys[key]
	switch {
	case application == "":
		return a.show(p.applications)
	case !enabled:
		return refuse(enoent, "pool '%s' has no application '%s'", p.name, application)
	case key == "":
		return a.show(keys)
	case !set:
		return refuse(enoent, "application '%s' on pool '%s' does not have key '%s'", application, p.name, key)
	}
	return Result{Stdout: value + "\n"}
}

func (p *pool) enableApplication(a arguments) Result {
	if !p.enable(a.word(1), a.has("yes-i-really-mean-it")) {
		return refuse(eperm, "Are you SURE? Pool '%s' already has an enabled application; pass --yes-i-really-mean-it to proceed anyway", p.name)
	}
	return done("enabled application '%s' on pool '%s'", a.word(1), p.name)
}

// enable adds a second application only by force.
func (p *pool) enable(application string, force bool) bool {
	if p.applications[application] == nil && (force || len(p.applications) == 0) {
		p.applications[application] = map[string]string{}
	}
	return p.applications[application] != nil
}

func (p *pool) setApplicationKey(a arguments) Result {
	application, key, value := a.word(1), a.word(2), a.word(3)
	switch {
	case p.applications[application] == nil:
		return refuse(enoent, "application '%s' is not enabled on pool '%s'", application, p.name)
	case len(key) > 128:
		return refuse(einval, "key '%s' too long; max length 128", key)
	case len(value) > 128:
		return refuse(einval, "value '%s' too long; max length 128", value)
	}
	p.applications[application][key] = value
	return done("set application '%s' key '%s' to '%s' on pool '%s'", application, key, value, p.name)
}

func (p *pool) removeApplicationKey(a arguments) Result {
	application, key := a.word(1), a.word(2)
	if p.applications[application] == nil {
		return refuse(enoent, "application '%s' is not enabled on pool '%s'", application, p.name)
	}
	if _, set := p.applications[application][key]; !set {
		return done("application '%s' on pool '%s' does not have key '%s'", application, p.name, key)
	}
	delete(p.applications[application], key)
	return done("removed application '%s' key '%s' on pool '%s'", application, key, p.name)
}
