package kubeadm

import (
	"errors"
	"slices"
	"strings"

	"terraform-provider-pve/internal/base/problem"
)

// What kubeadm's preflight checks ask of a control plane.
const (
	fewestCores    = 2
	leastMemoryMiB = 1700
)

// CheckControlPlaneSize refuses a size with which a first boot would fail. A size of 0 is not
// known. ignored are the preflight checks that the configuration turns into warnings.
func (Distribution) CheckControlPlaneSize(cores, memoryMiB int, ignored []string) error {
	checks := func(name string) bool {
		return !slices.ContainsFunc(ignored, func(check string) bool { return strings.EqualFold(check, name) || strings.EqualFold(check, "all") })
	}
	var errs []error
	if cores > 0 && cores < fewestCores && checks("NumCPU") {
		errs = append(errs, problem.At("cores", "A kubeadm control plane has too few cores",
			"kubeadm would not start it with %d. Set the control plane's cores to %d or more, or use another distribution.", cores, fewestCores))
	}
	if memoryMiB > 0 && memoryMiB < leastMemoryMiB && checks("Mem") {
		errs = append(errs, problem.At("memory_mib", "A kubeadm control plane has too little memory",
			"kubeadm needs %d MiB beside what the kernel keeps, and would not start it with %d. Set the control plane's memory_mib to 2048 or more, or use another distribution.", leastMemoryMiB, memoryMiB))
	}
	return errors.Join(errs...)
}
