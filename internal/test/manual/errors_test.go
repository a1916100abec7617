package manual

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// hole stands for what a summary takes from elsewhere, in the guide and in a wording.
const hole = "…"

var (
	// A first cell in italics describes the trouble, and quotes nothing.
	quotingRow = regexp.MustCompile(`(?m)^\| ([^*|][^|]*) \|`)
	formatVerb = regexp.MustCompile(`%[-+#.\d\[\]]*[a-z]`)
)

func TestEveryQuotedErrorIsInTheSource(t *testing.T) {
	t.Parallel()
	guide, err := os.ReadFile("../../../templates/guides/errors.md")
	if err != nil {
		t.Fatal(err)
	}
	wordings, checked := providerWordings(t), 0
	for _, row := range quotingRow.FindAllStringSubmatch(string(guide), -1) {
		if row[1] == "Error" {
			continue
		}
		for quote := range strings.SplitSeq(row[1], "; ") {
			checked++
			if !slices.ContainsFunc(wordings, func(wording string) bool { return yields(wording, quote) }) {
				t.Errorf("errors.md quotes %q, which the provider does not say", quote)
			}
		}
	}
	if checked == 0 {
		t.Fatal("found no quote in errors.md")
	}
}

func TestARewordedErrorIsNoticed(t *testing.T) {
	t.Parallel()
	for wording, want := range map[string]bool{
		"The disk of … cannot shrink": true, "… of … cannot shrink": true,
		"The disk of … may not shrink": false, "The disk of … cannot shrink now": false, "… of …": false,
	} {
		if got := yields(wording, "The disk of … cannot shrink"); got != want {
			t.Errorf("%q: %t", wording, got)
		}
	}
}

// yields lets a wording's holes stand for up to half of a quote, so that "… of …" is no proof.
func yields(wording, quote string) bool {
	pieces := strings.Split(wording, hole)
	for i, piece := range pieces {
		if !strings.Contains(quote, piece) {
			return false
		}
		pieces[i] = regexp.QuoteMeta(piece)
	}
	return 2*len(strings.ReplaceAll(wording, hole, "")) >= len(strings.ReplaceAll(quote, hole, "")) &&
		regexp.MustCompile("^"+strings.Join(pieces, ".+")+"$").MatchString(quote)
}

// providerWordings returns every string that the provider's source spells out or adds up.
func providerWordings(t *testing.T) (wordings []string) {
	t.Helper()
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case slices.Contains([]string{"pvesim", "test", "tools", "testdata"}, entry.Name()):
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		ast.Inspect(file, func(node ast.Node) bool {
			wording := wordingOf(node)
			if wording != hole {
				wordings = append(wordings, wording)
			}
			return wording == hole
		})
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return wordings
}

func wordingOf(node ast.Node) string {
	switch node := node.(type) {
	case *ast.BasicLit:
		if text, err := strconv.Unquote(node.Value); err == nil {
			return formatVerb.ReplaceAllString(text, hole)
		}
	case *ast.BinaryExpr:
		if node.Op == token.ADD {
			return wordingOf(node.X) + wordingOf(node.Y)
		}
	}
	return hole
}
