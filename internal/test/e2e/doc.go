// Package e2e takes clusters of real guests through their lives. `make e2e` runs it.
package e2e
