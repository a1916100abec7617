// Package acceptance holds the terraform-plugin-testing scenarios: one for each resource that touches
// Proxmox, and one for the module. `make test` runs them against the simulator, and `make testacc`
// against the cluster that PVE_* names.
//
// That cluster may be in use. So a scenario puts the target's name in all that it makes, takes VM ids
// from the target's range, and changes nothing that it did not make. The simulated runs hold it to that.
package acceptance
