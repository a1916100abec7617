// Package faults proves that an apply can be interrupted anywhere. It holds only tests.
//
// A scenario is a sequence of configurations. It runs once undisturbed, which shows the writes that
// each step sends. Then each write meets each kind of fault in a cluster of its own. One plain apply
// must then converge, or stop with an import block that does, and Proxmox must hold exactly what it
// held after the undisturbed step.
//
// A seeded sample runs by default, and FAULTS_SEED draws another. FAULTS=all runs every case, as does
// a -run pattern that names a scenario.
package faults
