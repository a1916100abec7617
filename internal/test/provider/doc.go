// Package provider drives a real CLI through the provider block, the functions, the data sources and
// the resources' identities. It also holds the published schema to its descriptions and examples.
package provider
