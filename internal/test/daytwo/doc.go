// Package daytwo holds the tests that take a whole cluster through changes: rolls, retirements and
// teardowns, against a real API server and a real etcd. They span several resources, and so belong to none.
package daytwo
