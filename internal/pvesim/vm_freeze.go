package pvesim

// guestFilesystems is how many file systems a guest says that it froze or thawed.
const guestFilesystems = 2

func freezeRoutes() []route {
	const manage = "VM.GuestAgent.FileSystemMgmt"
	const call = "POST " + vmPath + "/agent/fsfreeze-"
	return []route{
		{call + "status", nil, onAgent("VM.GuestAgent.Audit", manage), agentCommand(func(_ *Server, v *vm) any {
			if v.run.frozen {
				return "frozen"
			}
			return "thawed"
		})},
		{call + "freeze", nil, onAgent(manage), agentCommand(func(_ *Server, v *vm) any {
			if v.run.frozen {
				return object{"error": object{"class": "CommandNotFound", "desc": "Command guest-fsfreeze-freeze has been disabled: the agent is in frozen state"}}
			}
			v.run.frozen = true
			return guestFilesystems
		})},
		{call + "thaw", nil, onAgent(manage), agentCommand(func(_ *Server, v *vm) any {
			thawed := guestFilesystems * bit(v.run.frozen)
			v.run.frozen = false
			return thawed
		})},
	}
}

// Frozen reports whether a guest's file systems are frozen.
func (s *Server) Frozen(vmid int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	v := s.vms[vmid]
	return v != nil && v.run != nil && v.run.frozen
}

// freezeForSnapshot returns the thaw. A paused guest's agent does not answer, so it is neither frozen nor thawed.
func (j *job) freezeForSnapshot(v *vm, snap config) (thaw func()) {
	r := v.run
	if r == nil || snap["vmstate"] != "" || !v.config.agent() {
		return func() {}
	}
	if !r.booted || r.paused || j.behaviour(v).NoAgent {
		j.log("skipping guest filesystem freeze - agent configured but not running?")
		return func() {}
	}
	if r.frozen && j.release >= 9 {
		j.log("skipping guest filesystem freeze - already frozen")
		return func() {}
	}
	r.frozen = true
	return func() { r.frozen = false }
}
