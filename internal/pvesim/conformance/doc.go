// Package conformance replays recorded exchanges with Proxmox's own API code against pvesim.
//
// The recordings are not part of this repository. PVE_CONFORMANCE_DIR names a directory that holds
// them as recorded/pve-VERSION/SCENARIO.jsonl.
package conformance
