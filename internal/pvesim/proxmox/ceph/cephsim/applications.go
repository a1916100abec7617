package cephsim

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
