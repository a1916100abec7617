package firstboot

import (
	"errors"
	"regexp"
	"strings"

	"terraform-provider-pve/internal/base/problem"
	"terraform-provider-pve/internal/distro/kubevip"
)

var (
	imagePattern = regexp.MustCompile(`^[a-zA-Z0-9][\w.-]*(:\d+)?(/[a-z0-9][\w.-]*)*(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?$`)
	// repositoryPattern is an image's name up to its last slash.
	repositoryPattern = regexp.MustCompile(`^[a-zA-Z0-9][\w.-]*(:\d+)?(/[a-z0-9][\w.-]*)*$`)
	// mirrorPattern has no room for a password, which would reach the guest's logs.
	mirrorPattern = regexp.MustCompile(`^https?://[\w.-]+(:\d+)?(/[\w.:%+~-]+)*$`)
)

func (n *node) parseSources() error {
	n.ImageRepository, n.PackageRepository = strings.TrimRight(n.spec.ImageRepository, "/"), strings.TrimRight(n.spec.PackageRepository, "/")
	n.KubeVIPImage = n.spec.KubeVIPImage
	var errs []error
	if n.ImageRepository != "" && !repositoryPattern.MatchString(n.ImageRepository) {
		n.ImageRepository = "" // The distribution is not to refuse it a second time.
		errs = append(errs, problem.At("image_repository", "The image repository is not valid", `Give a registry with no scheme or tag, such as "registry.example.com/k8s".`))
	}
	if n.KubeVIPImage != "" && !imagePattern.MatchString(n.KubeVIPImage) {
		errs = append(errs, problem.At("kube_vip_image", "The image is not valid", "Give a name and a tag or digest, such as %q.", kubevip.DefaultImage))
	}
	if n.PackageRepository != "" && !mirrorPattern.MatchString(n.PackageRepository) {
		errs = append(errs, problem.At("package_repository", "The package repository is not valid",
			`Give an http or https URL with no password or query, such as "https://mirror.example.com/k8s".`))
	}
	return errors.Join(errs...)
}
