package faults

// remedy is for a fault after which no client of Proxmox's API can safely go on by itself. The
// provider must then name the command that does, and one apply after it must converge.
type remedy struct {
	needed func(w write, k kind) bool
	// follow finds the command in what the provider says, and runs it. output is the disturbed apply's.
	follow func(r *rig, output string)
}

func (m *remedy) covers(c trial) bool { return m != nil && m.needed(c.write, c.kind) }
