package drain

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// ClaimsOf returns the claims that are bound to some of a CSI driver's volumes.
func ClaimsOf(volumes []corev1.PersistentVolume, chosen func(*corev1.CSIPersistentVolumeSource) bool) (claims []string) {
	for i := range volumes {
		if pv := &volumes[i]; pv.Spec.CSI != nil && boundClaim(pv) != "" && chosen(pv.Spec.CSI) {
			claims = append(claims, boundClaim(pv)+" (volume "+pv.Name+")")
		}
	}
	slices.Sort(claims)
	return claims
}
