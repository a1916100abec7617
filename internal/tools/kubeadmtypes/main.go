// Command kubeadmtypes writes the fields of kubeadm's configuration, and their types, from the source
// of one Kubernetes release. The provider cannot import them: k8s.io/kubernetes is not usable as a
// library, and the kubelet's types would link Prometheus and OpenTelemetry.
package main

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"log"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
)

const kubeadmTypes = "k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm/v1beta4"

var kinds = map[string]string{
	"InitConfiguration": kubeadmTypes, "JoinConfiguration": kubeadmTypes, "ClusterConfiguration": kubeadmTypes,
	"KubeletConfiguration": "k8s.io/kubelet/config/v1beta1", "KubeProxyConfiguration": "k8s.io/kube-proxy/config/v1alpha1",
}

// declaration is a named type, with what is needed to follow the names in it.
type declaration struct {
	pkg  string
	file *ast.File
	expr ast.Expr
}

type reader struct {
	Minor int                          `json:"minor"`
	Types map[string]map[string]string `json:"types"`

	release string
	parsed  map[string]bool
	// These are keyed by import path and name. decodesItself holds the types with an UnmarshalJSON.
	declarations  map[string]declaration
	decodesItself map[string]bool
	// origins tells which package has each of Types, whose names must not clash.
	origins map[string]string
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: kubeadmtypes 1.MINOR.PATCH FILE")
	}
	r := reader{
		release: strings.TrimPrefix(os.Args[1], "1."), Types: map[string]map[string]string{}, parsed: map[string]bool{},
		declarations: map[string]declaration{}, decodesItself: map[string]bool{}, origins: map[string]string{},
	}
	_, err := fmt.Sscanf(r.release, "%d.", &r.Minor)
	check(err)
	for kind, pkg := range kinds {
		r.named(pkg, kind)
	}
	text, err := json.MarshalIndent(r, "", " ")
	check(err)
	check(os.WriteFile(os.Args[2], append(text, '\n'), 0o644))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// directory downloads the module that holds a package.
func (r *reader) directory(pkg string) string {
	parts := strings.SplitN(pkg, "/", 3)
	module := "k8s.io/" + parts[1] + "@v0." + r.release
	if parts[1] == "kubernetes" {
		module = "k8s.io/kubernetes@v1." + r.release
	}
	download := exec.Command("go", "mod", "download", "-json", module)
	download.Dir = os.TempDir() // Outside our module, so that go.sum stays as it is.
	out, err := download.Output()
	if err != nil {
		log.Fatalf("downloading %s: %v\n%s", module, err, out)
	}
	var found struct{ Dir string }
	check(json.Unmarshal(out, &found))
	return filepath.Join(found.Dir, parts[2])
}

func (r *reader) parse(pkg string) {
	if r.parsed[pkg] {
		return
	}
	r.parsed[pkg] = true
	names, err := filepath.Glob(filepath.Join(r.directory(pkg), "*.go"))
	check(err)
	for _, name := range names {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		check(err)
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.TypeSpec:
				r.declarations[pkg+"."+node.Name.Name] = declaration{pkg, file, node.Type}
			case *ast.FuncDecl:
				if node.Name.Name == "UnmarshalJSON" {
					r.decodesItself[fmt.Sprint(pkg, ".", node.Recv.List[0].Type.(*ast.StarExpr).X)] = true
				}
				return false
			}
			return true
		})
	}
}

// named returns how a named type is written in the output, to which it adds a struct's fields.
func (r *reader) named(pkg, name string) string {
	r.parse(pkg)
	d, declared := r.declarations[pkg+"."+name]
	fields, isStruct := d.expr.(*ast.StructType)
	switch {
	case !declared: // One of Go's own.
		return name
	case name == "Duration":
		return "duration"
	case r.decodesItself[pkg+"."+name]:
		return "any"
	case !isStruct:
		return r.describe(d, d.expr)
	case name == "EnvVar" && pkg == kubeadmTypes: // It only embeds its namesake.
		return r.describe(d, fields.Fields.List[0].Type)
	case r.origins[name] == pkg:
		return name
	case r.origins[name] != "":
		log.Fatalf("%s is in both %s and %s", name, pkg, r.origins[name])
	}
	r.origins[name], r.Types[name] = pkg, map[string]string{}
	for _, field := range fields.Fields.List {
		var tag string
		if field.Tag != nil {
			tag, _ = strconv.Unquote(field.Tag.Value)
		}
		switch key, _, _ := strings.Cut(reflect.StructTag(tag).Get("json"), ","); {
		case key == "-":
		case key != "":
			r.Types[name][key] = r.describe(d, field.Type)
		case len(field.Names) == 0:
			maps.Copy(r.Types[name], r.Types[r.describe(d, field.Type)])
		default:
			r.Types[name][field.Names[0].Name] = r.describe(d, field.Type)
		}
	}
	return name
}

func (r *reader) describe(in declaration, expr ast.Expr) string {
	switch expr := expr.(type) {
	case *ast.Ident:
		return r.named(in.pkg, expr.Name)
	case *ast.StarExpr:
		return r.describe(in, expr.X)
	case *ast.ArrayType:
		return "[]" + r.describe(in, expr.Elt)
	case *ast.MapType:
		return "map[string]" + r.describe(in, expr.Value)
	case *ast.SelectorExpr:
		for _, imported := range in.file.Imports {
			pkg, _ := strconv.Unquote(imported.Path.Value)
			alias := path.Base(pkg)
			if imported.Name != nil {
				alias = imported.Name.Name
			}
			if alias == fmt.Sprint(expr.X) {
				return r.named(pkg, expr.Sel.Name)
			}
		}
	}
	log.Fatalf("cannot describe a %T in %s", expr, in.pkg)
	return ""
}
