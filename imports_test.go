package exmlqld_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/exmlql/exmlqld/"

// layers are those of docs/architecture.md, from the top. A package belongs to the deepest folder here
// that holds it, and imports only packages of that folder and of lower layers.
var layers = [][]string{
	{"cmd", "bench", "examples/programs", "internal/testkit"},
	{"server"},
	{"internal/serve"},
	{"internal/connect"},
	{"client", "internal/node"},
	{"internal/durable", "internal/disk"},
	{firstPure},
	{"internal/site", "internal/partition"},
	{"internal/journal"},
	{"engine", "compose"},
	{"internal/core"},
	{"patterns"},
	{"eventgraph", "construct"},
	{"fsm"},
	{"internal/data"},
	{"exmlql"},
	{"internal/lang"},
	{"internal/xml"},
	{"interval"},
	{"internal/base", "examples"},
}

// From this folder down, nothing does I/O or reads a clock.
const firstPure = "internal/inspect"

// placeOf returns the folder that a package belongs to, and its layer. The layer is -1 if there is none.
func placeOf(name string) (folder string, layer int) {
	layer = -1
	for i, folders := range layers {
		for _, f := range folders {
			if strings.HasPrefix(name+"/", f+"/") && len(f) > len(folder) {
				folder, layer = f, i
			}
		}
	}
	return folder, layer
}

// listPackages gives what a field of "go list" has for each package, by its path inside the module.
func listPackages(t *testing.T, field string) map[string][]string {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		if name, isBelowTheRoot := strings.CutPrefix(fields[0], module); isBelowTheRoot {
			packages[name] = fields[1:]
		}
	}
	return packages
}

func TestImportsPointDown(t *testing.T) {
	for name, imports := range listPackages(t, "Imports") {
		folder, layer := placeOf(name)
		if layer < 0 {
			t.Errorf("%s is in no layer: add it here, and to docs/architecture.md", name)
		}
		for _, path := range imports {
			imported, isOurs := strings.CutPrefix(path, module)
			itsFolder, itsLayer := placeOf(imported)
			if isOurs && itsFolder != folder && itsLayer <= layer {
				t.Errorf("%s imports %s, which is not below it", name, imported)
			}
		}
	}
}

func TestTheClientLinksNoCompilerOrServer(t *testing.T) {
	for _, path := range listPackages(t, "Deps")["client"] {
		name, isOurs := strings.CutPrefix(path, module)
		isSmall := strings.HasPrefix(name, "internal/base/") || strings.HasPrefix(name, "internal/durable/")
		if isOurs && !isSmall || strings.Contains(path, "nats-server") {
			t.Errorf("client depends on %s", path)
		}
	}
}

var (
	impureImport = regexp.MustCompile(`^"(os|os/.*|net|net/http.*|syscall|log|log/.*|crypto/rand|.*nats-io.*|.*zerolog.*)"$`)
	impureName   = regexp.MustCompile(`^(time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTicker|NewTimer|Local|LoadLocation)|` +
		`context\.With(Timeout|Deadline).*|filepath\.(Abs|EvalSymlinks|Glob|Walk.*)|fmt\.Print.*)$`)
)

func TestTheLowerLayersHaveNoInputOutputOrClock(t *testing.T) {
	line := slices.IndexFunc(layers, func(folders []string) bool { return slices.Contains(folders, firstPure) })
	for name, files := range listPackages(t, "GoFiles") {
		if _, layer := placeOf(name); layer >= line {
			for _, file := range files {
				checkPure(t, filepath.Join(name, file))
			}
		}
	}
}

func checkPure(t *testing.T, path string) {
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.ImportSpec:
			if impureImport.MatchString(node.Path.Value) {
				t.Errorf("%s imports %s", path, node.Path.Value)
			}
		case *ast.SelectorExpr:
			if owner, ok := node.X.(*ast.Ident); ok && impureName.MatchString(owner.Name+"."+node.Sel.Name) {
				t.Errorf("%s uses %s.%s", path, owner.Name, node.Sel.Name)
			}
		}
	}
}
