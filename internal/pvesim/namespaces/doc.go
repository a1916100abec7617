// Package namespaces runs the simulator's VMs as real guests with no emulation: each is a systemd in
// Linux namespaces, on an overlay of one Debian root, plugged into bridges that the caller has made.
//
// A guest has no firmware, no block device and no kernel of its own. It needs root, cgroup v1, and
// the programs ip, unshare and setpriv.
package namespaces
