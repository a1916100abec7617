//go:build !linux

package need

func mayMakeNamespaces() bool { return false }
