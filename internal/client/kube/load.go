package kube

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/base/textfile"
	"terraform-provider-pve/internal/base/yamltext"
)

const (
	maxKubeconfigMiB = 16
	// maxNamedFileMiB is for a certificate, key or token that a kubeconfig names by its path.
	maxNamedFileMiB = 1
)

// attribute names the input that the kubeconfig came from.
func (a Access) attribute() string {
	if a.Kubeconfig != "" {
		return "kubernetes.kubeconfig"
	}
	return "kubernetes.config_path"
}

func (a Access) load() (*api.Config, error) {
	switch {
	case a.Kubeconfig != "":
		config, err := parse(a.Kubeconfig)
		if err != nil {
			return nil, problem.At(a.attribute(), "The kubeconfig cannot be read",
				"The value %w. Give the whole text of a kubeconfig, or base64 of it. For a file's path, use config_path.", err)
		}
		return config, nil
	case strings.TrimSpace(a.ConfigPath) == "":
		return nil, problem.At("kubernetes", "No kubeconfig is given",
			"Set kubernetes.kubeconfig or kubernetes.config_path. KUBECONFIG and ~/.kube/config are never read unless named.")
	case looksLikeContent(a.ConfigPath):
		return nil, problem.At(a.attribute(), "The kubeconfig's path is not a path",
			"config_path and PVE_KUBECONFIG take the path of a file. Pass the text of a kubeconfig as kubernetes.kubeconfig.")
	}
	config, err := loadFiles(filepath.SplitList(strings.TrimSpace(a.ConfigPath)))
	if err != nil {
		return nil, problem.At(a.attribute(), "The kubeconfig cannot be read",
			"%w. Point kubernetes.config_path, or PVE_KUBECONFIG, at a kubeconfig file.", err)
	}
	return config, nil
}

// looksLikeContent keeps a kubeconfig that was given as a path out of "no such file" errors.
func looksLikeContent(path string) bool {
	if strings.Contains(strings.TrimSpace(path), "\n") || strings.Contains(path, `"clusters"`) {
		return true
	}
	_, err := parse(path)
	return err == nil
}

// loadFiles merges as kubectl does: the first file to define a name wins, and a missing or empty file
// is passed over as long as another is there.
func loadFiles(paths []string) (*api.Config, error) {
	var merged *api.Config
	missing := fs.ErrNotExist
	for _, path := range paths {
		if path == "" {
			continue
		}
		config, err := loadFile(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errEmpty) {
			missing = err
			continue
		} else if err != nil {
			return nil, err
		}
		if merged != nil {
			maps.Copy(config.Clusters, merged.Clusters)
			maps.Copy(config.AuthInfos, merged.AuthInfos)
			maps.Copy(config.Contexts, merged.Contexts)
			if merged.CurrentContext != "" {
				config.CurrentContext = merged.CurrentContext
			}
		}
		merged = config
	}
	if merged == nil {
		return nil, missing
	}
	return merged, nil
}

func loadFile(path string) (*api.Config, error) {
	path, err := filepath.Abs(textfile.ExpandHome(path))
	if err != nil {
		return nil, err
	}
	text, err := textfile.Read(path, maxKubeconfigMiB)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	config, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return config, clientcmd.ResolveConfigPaths(config, filepath.Dir(path))
}

var errEmpty = errors.New("holds no clusters, users or contexts")

var lineNumber = regexp.MustCompile(`^yaml: line (\d+):`)

// parse returns errors in words of its own, since the decoder's quote the text and so its keys.
func parse(text string) (*api.Config, error) {
	if len(text) > maxKubeconfigMiB<<20 {
		return nil, fmt.Errorf("is larger than %d MiB (`kubectl config view --raw --flatten --minify` keeps one context)", maxKubeconfigMiB)
	}
	text, err := textfile.Unwrap(text)
	if err != nil {
		return nil, fmt.Errorf("is not a kubeconfig: %w", err)
	}
	if yamltext.ExpandedSize(text) > maxKubeconfigMiB<<20 {
		return nil, fmt.Errorf("is larger than %d MiB with its YAML aliases written out", maxKubeconfigMiB)
	}
	config, err := clientcmd.Load([]byte(text))
	if err != nil {
		if line := lineNumber.FindStringSubmatch(err.Error()); line != nil {
			return nil, fmt.Errorf("is not valid YAML near line %s", line[1])
		}
		if strings.Contains(err.Error(), "illegal base64") {
			return nil, errors.New("has a certificate or key whose -data field is not base64")
		}
		return nil, errors.New("is not a kubeconfig")
	}
	if len(config.Clusters)+len(config.AuthInfos)+len(config.Contexts) == 0 && config.CurrentContext == "" {
		return nil, errEmpty
	}
	for _, path := range clientcmd.GetConfigFileReferences(config) {
		*path = textfile.ExpandHome(*path)
	}
	return config, nil
}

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
