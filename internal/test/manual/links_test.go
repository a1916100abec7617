package manual

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	fenced   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan = regexp.MustCompile("`[^`\n]*`")
	link     = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	anchorID = regexp.MustCompile(`<a id="([^"]+)"`)
	unslug   = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func TestEveryRelativeLinkResolves(t *testing.T) {
	t.Parallel()
	root := os.DirFS("../../..")
	for _, pattern := range []string{"*.md", "modules/*/README.md", "docs/*.md", "docs/*/*.md"} {
		pages, err := fs.Glob(root, pattern)
		if err != nil || len(pages) == 0 {
			t.Fatalf("no page matches %s: %v", pattern, err)
		}
		for _, page := range pages {
			for _, target := range brokenLinks(t, root, page) {
				t.Errorf("%s links to %s, which does not exist", page, target)
			}
		}
	}
}

func TestAMissingPageOrAnchorIsNoticed(t *testing.T) {
	t.Parallel()
	root := fstest.MapFS{
		"docs/a.md": {Data: []byte("# Top\n[1](../b.md#the-pve_pool-again) [2](../b.md#top) [3](#top) [4](c.md) [5](https://example.com/x)\n" +
			"[6](../b.md#comment) [7](../b.md#nested) [8](../b.md#the-pve_pool-again-1) `[9](code.md)`\n")},
		"b.md": {Data: []byte("## The `pve_pool`, again\n```sh\n# comment\n```\n<a id=\"nested\"></a>\n## The `pve_pool`, again\n")},
	}
	want := []string{"../b.md#top", "c.md", "../b.md#comment"}
	if got := brokenLinks(t, root, "docs/a.md"); !slices.Equal(got, want) {
		t.Errorf("the broken links are %q; want %q", got, want)
	}
}

func brokenLinks(t *testing.T, root fs.FS, page string) []string {
	t.Helper()
	var broken []string
	for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, root, page), ""), -1) {
		target := match[1]
		if strings.Contains(target, ":") {
			continue
		}
		file, anchor, _ := strings.Cut(target, "#")
		linked := page
		if file != "" {
			linked = path.Join(path.Dir(page), file)
		}
		if _, err := fs.Stat(root, linked); err != nil || anchor != "" && !anchors(prose(t, root, linked))[anchor] {
			broken = append(broken, target)
		}
	}
	return broken
}

// prose leaves out code blocks, whose comments look like headings.
func prose(t *testing.T, root fs.FS, page string) string {
	t.Helper()
	text, err := fs.ReadFile(root, page)
	if err != nil {
		t.Fatal(err)
	}
	return fenced.ReplaceAllString(string(text), "")
}

// anchors names headings as GitHub does, which numbers those that repeat.
func anchors(text string) map[string]bool {
	found := map[string]bool{}
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		slug := strings.ReplaceAll(unslug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		name := slug
		for n := 1; found[name]; n++ {
			name = fmt.Sprintf("%s-%d", slug, n)
		}
		found[name] = true
	}
	for _, match := range anchorID.FindAllStringSubmatch(text, -1) {
		found[match[1]] = true
	}
	return found
}
