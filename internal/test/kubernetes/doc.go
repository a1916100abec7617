// Package kubernetes drives a real CLI through the resources that talk to a real Kubernetes.
//
// They share one package because a control plane takes seconds to start, and is lent from one test of a binary to the next.
package kubernetes
