package kube

import (
	"cmp"

	"k8s.io/client-go/tools/clientcmd/api"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
)

// embedFiles reads the certificates and the key that a kubeconfig names, since client-go would read
// them without a limit and stumble over a byte order mark. A token's file stays: it may be renewed.
func (a Access) embedFiles(cluster *api.Cluster, user *api.AuthInfo) error {
	var tokenErr error
	if user.TokenFile != "" {
		tokenErr = a.unreadable("tokenFile", textfile.Check(user.TokenFile, maxNamedFileMiB))
	}
	return cmp.Or(
		a.unreadable("certificate-authority", embed(&cluster.CertificateAuthority, &cluster.CertificateAuthorityData)),
		a.unreadable("client-certificate", embed(&user.ClientCertificate, &user.ClientCertificateData)),
		a.unreadable("client-key", embed(&user.ClientKey, &user.ClientKeyData)),
		tokenErr)
}

// embed leaves a path that stands beside data, which client-go refuses.
func embed(path *string, data *[]byte) error {
	if *path == "" {
		return nil
	}
	text, err := textfile.Read(*path, maxNamedFileMiB)
	if err == nil && len(*data) == 0 && text != "" {
		*path, *data = "", []byte(text)
	}
	return err
}

// unreadable does not show the path: people paste the key itself where its path belongs.
func (a Access) unreadable(field string, err error) error {
	if err == nil {
		return nil
	}
	return problem.At(a.attribute(), "A file that the kubeconfig names cannot be read",
		"Check its %s: %w. Relative paths start at the kubeconfig's folder with config_path, and at the working directory with kubeconfig. "+
			"`kubectl config view --raw --flatten --minify` embeds the certificates.", field, err)
}
