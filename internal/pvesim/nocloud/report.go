package nocloud

import "bytes"

// Reports tells that first-boot data carries the program which reports on it through the guest agent.
func Reports(data []byte) bool { return bytes.Contains(data, []byte("pve-k8s/report.py")) }
