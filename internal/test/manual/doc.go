// Package manual holds only the tests of the README, the contributors' guide and docs/.
package manual
