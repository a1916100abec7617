// Package e2e takes a cluster of real guests through its life, under QEMU. `make e2e` runs it.
package e2e
