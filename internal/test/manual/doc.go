// Package manual holds only the tests of the README, the contributors' guide, docs/ and examples/.
package manual
