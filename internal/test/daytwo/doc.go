// Package daytwo holds the tests that take a whole cluster through changes: rolls, retirements and
// teardowns, against a real API server and a real etcd. They span several resources, and so belong to none.
// A test runs in process, through world.direct, unless it needs Terraform's order, slots or state, several kinds
// of resource, a real kill or a variable of the environment.
package daytwo
