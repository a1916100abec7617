package inventory

import "sync"

// Plan is what the resources of this plan have declared so far, so that others may name it before it exists.
type Plan struct {
	pools, vnets, newIDs, inState sync.Map
}

// ExpectPool notes a pool that this plan creates.
func (p *Plan) ExpectPool(name string) { p.pools.Store(name, true) }

// ExpectVM notes the id of a node that this plan creates.
func (p *Plan) ExpectVM(id int) { p.newIDs.Store(id, true) }

// NoteInState notes a node that this run has refreshed.
func (p *Plan) NoteInState(cluster, name string) { p.inState.Store(cluster+"/"+name, true) }

// InState tells whether this run has refreshed a node. One that is then created is tainted.
func (p *Plan) InState(cluster, name string) bool {
	_, read := p.inState.Load(cluster + "/" + name)
	return read
}

// WillCreate tells whether a node that has been planned so far is to be created with this id.
func (p *Plan) WillCreate(id int) bool {
	_, planned := p.newIDs.Load(id)
	return planned
}

// HasPool tells whether this plan creates a pool.
func (p *Plan) HasPool(name string) bool {
	_, planned := p.pools.Load(name)
	return planned
}
