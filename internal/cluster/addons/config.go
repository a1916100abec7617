package addons

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"terraform-provider-pve/internal/base/yamltext"
)

// Cluster is one entry of the list that both add-ons read.
type Cluster struct {
	URL         string `yaml:"url"`
	Insecure    bool   `yaml:"insecure"`
	TokenID     string `yaml:"token_id"`
	TokenSecret string `yaml:"token_secret"`
	Region      string `yaml:"region"`
}

type config struct {
	Clusters []Cluster `yaml:"clusters"`
}

// Config returns the add-ons' config.yaml.
func Config(clusters ...Cluster) string { return render(config{clusters}) }

// CheckClusters reports what the add-ons would refuse or misread. It quotes no credential.
func CheckClusters(clusters []Cluster) error {
	if len(clusters) == 0 {
		return errors.New("the list is empty; give it the cluster_config of at least one token")
	}
	seen := map[string]int{}
	for i, c := range clusters {
		if err := CheckRegion(c.Region); err != nil {
			return fmt.Errorf("entry %d has a bad region: %w", i, err)
		}
		if first, repeated := seen[c.Region]; repeated {
			return fmt.Errorf("entries %d and %d both have the region %q, and the add-ons would use only one of them; "+
				"give each Proxmox cluster's provider a region of its own", first, i, c.Region)
		}
		seen[c.Region] = i
		if u, err := url.Parse(c.URL); err != nil || u.Scheme != "https" || u.Host == "" || !strings.HasSuffix(c.URL, "/api2/json") {
			return fmt.Errorf("the url of entry %d must look like https://HOST:8006/api2/json", i)
		}
		if c.TokenID == "" || c.TokenSecret == "" {
			return fmt.Errorf("entry %d needs both a token_id and a token_secret", i)
		}
	}
	return nil
}

// render takes only this package's own types, all of which can be encoded.
func render(document any) string {
	text, err := yamltext.Encode(document)
	if err != nil {
		panic(err)
	}
	return text
}

// Entry is one item of `clusters` in a config.yaml that may hold much else.
type Entry struct {
	Cluster
	file, item *yaml.Node
}

// FindEntry returns the first entry that matches, or nil. A file that cannot be read has none.
func FindEntry(text string, match func(Cluster) bool) *Entry {
	var file yaml.Node
	if yaml.Unmarshal([]byte(text), &file) != nil || len(file.Content) == 0 {
		return nil
	}
	for _, item := range member(file.Content[0], "clusters").Content {
		if e := (&Entry{file: &file, item: item}); item.Decode(&e.Cluster) == nil && match(e.Cluster) {
			return e
		}
	}
	return nil
}

// WithToken returns the whole file, with another token in this entry.
func (e *Entry) WithToken(id, secret string) string {
	for key, value := range map[string]string{"token_id": id, "token_secret": secret} {
		*member(e.item, key) = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
	}
	return render(e.file)
}

func member(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if len(pair) == 2 && pair[0].Value == key {
			return pair[1]
		}
	}
	return &yaml.Node{}
}
