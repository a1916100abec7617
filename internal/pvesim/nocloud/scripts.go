package nocloud

import (
	"bytes"
	"regexp"
)

// Prepares tells that the vendor data is the script which prepares a template. Such a guest joins no cluster.
func Prepares(vendorData []byte) bool {
	return bytes.HasPrefix(vendorData, []byte("#!/bin/sh\n# pve-k8s: prepare a template\n"))
}

var failingScript = regexp.MustCompile(`(?s)^#!.*\nexit [1-9]\d*\s*$`)

// hostnameAfterPreparing is the host name which that script ends with. No user data runs here, so only a script
// whose last line is a failing exit is taken to fail.
func (f Files) hostnameAfterPreparing() string {
	if failingScript.Match(f.UserData) {
		return "pve-k8s-failed-scripts-user"
	}
	return "pve-k8s-prepared"
}

// Reports tells that first-boot data carries the program which reports on it through the guest agent.
func Reports(data []byte) bool { return bytes.Contains(data, []byte("pve-k8s/report.py")) }
