package pvesim

const errNoWorker = failure("got no worker upid - start worker failed")

// signalEvery gives the rate at which Proxmox lost workers when ten short tasks started at once: 6 in 200.
const signalEvery = 33

// losesWorker tells whether the end of another task interrupts pvedaemon while it reads a new
// worker's id. That takes tasks that overlap, so a client that waits for each before it starts the next is never hit.
func (j *job) losesWorker() bool {
	if j.visit == nil {
		return false
	}
	if last := j.visit.daemon.lastTask; last == nil || last.seenEnded {
		return false
	}
	j.overlaps++
	return j.overlaps%signalEvery == 0
}
