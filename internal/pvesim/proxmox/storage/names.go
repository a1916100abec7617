package storage

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
)

// naming is a plugin's own way to name disks. The pattern's group, if it has one, is the owner.
type naming struct {
	pattern *regexp.Regexp
	format  string
	base    int
}

var (
	lunNames     = naming{pattern: regexp.MustCompile(`^\d+\.\d+\.\d+\.[^/\s]+$`)}
	linstorNames = naming{regexp.MustCompile(`^pm-[\da-f]{8}_(\d+)$`), "pm-%08x_%s", 10}
	// customNames are no real plugin's. They stand for any that only the plugin can read.
	customNames = naming{regexp.MustCompile(`^img[\da-f]{8}([\da-z]+)$`), "img%08x%s", 36}
)

func (n *naming) next(owner int) string {
	return fmt.Sprintf(n.format, rand.Uint32(), strconv.FormatInt(int64(owner), n.base))
}

func (n *naming) owner(name string) int {
	match := n.pattern.FindStringSubmatch(name)
	if len(match) < 2 {
		return 0
	}
	id, _ := strconv.ParseInt(match[1], n.base, 64)
	return int(id)
}
