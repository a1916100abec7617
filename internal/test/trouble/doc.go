// Package trouble tests what users see when hosts, endpoints and tasks misbehave.
package trouble
