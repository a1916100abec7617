// Package compatibility holds today's provider and modules against each release's fixtures, which lie in
// testdata/releases/VERSION:
//
//   - schema.json is all that a configuration may rely on.
//   - main.tf has every resource, and state.json is what applying it to the simulator left.
//   - marks.json has the ownership marks that Proxmox then held.
//
// Every key, certificate and token in them was made for that one run, and opens nothing.
//
// To record a new release, from testdata/main.tf:
//
//	go test ./internal/test/compatibility -record 0.2.0
//
// A release that has a folder is never recorded again.
package compatibility
