// Package module holds the tests of modules/cluster and of the examples that call it. They run
// against the simulator, whose VMs become Nodes of a real API server.
package module
