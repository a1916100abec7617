// Package resource drives a real CLI through the resources that need only Proxmox.
//
// It keeps to what only the CLI can show: that the schema reaches the code, and plans, state, imports,
// unknown values and interrupts. What the code does to Proxmox is tested beside that code, in process.
package resource
