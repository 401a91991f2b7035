package exmlqld_test

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/internal/testkit/golden"
)

// shown has the names that the manual shows of each package. A type brings its fields and methods.
// The manual shows client, server, engine and compose as wholes, and of exmlql what those take and give.
var shown = map[string][]string{
	"client":     nil,
	"server":     nil,
	"engine":     nil,
	"compose":    nil,
	"exmlql":     {"Parse", "Compiler", "Subscription", "Error", "ErrorList"},
	"fsm":        {"NewFilters", "Filters", "Document"},
	"eventgraph": {"NewDetector", "Detector", "Event", "Detection"},
	"construct":  {"Parse", "Template", "Values"},
}

// engineOnly are members of those types that the manual does not show.
var engineOnly = []string{"Compiler.Stored"}

// The golden files record what programs may depend on. Changing or removing a released line needs an upgrade step in CHANGELOG.md.
func TestAPI(t *testing.T) {
	compiled := compiledPackages(t)
	for name, names := range shown {
		p, err := compiled.Import(module + name)
		if err != nil {
			t.Fatal(err)
		}
		if names == nil {
			names = slices.DeleteFunc(p.Scope().Names(), func(name string) bool { return !token.IsExported(name) })
		}
		var lines []string
		for _, name := range names {
			lines = append(lines, describe(p.Scope().Lookup(name))...)
		}
		slices.Sort(lines)
		// With no packages in the text, a type can move behind an alias and change nothing.
		golden.Check(t, "testdata/api/"+name+".txt", ownPackage.ReplaceAllString(strings.Join(lines, "\n")+"\n", ""))
	}
}

// The subjects of the API are kept, and of the other subjects, streams and headers those that the manual names.
func TestAPIOnTheWire(t *testing.T) {
	wire, err := compiledPackages(t).Import(module + "internal/base/wire")
	if err != nil {
		t.Fatal(err)
	}
	manual := joined(t, "docs/*.md")
	var lines []string
	for _, name := range wire.Scope().Names() {
		constant, ok := wire.Scope().Lookup(name).(*types.Const)
		if !ok {
			continue
		}
		text := strings.Trim(constant.Val().ExactString(), `"`)
		isNamed := strings.HasPrefix(strings.ToLower(text), "exmlql") && strings.Contains(manual, text)
		if isNamed || strings.HasPrefix(text, "exmlql.api.") {
			lines = append(lines, text)
		}
	}
	slices.Sort(lines)
	golden.Check(t, "testdata/api/wire.txt", strings.Join(lines, "\n")+"\n")
}

func compiledPackages(t *testing.T) types.Importer {
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		file, err := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", "{{.Export}}", path).Output()
		if err != nil {
			return nil, err
		}
		return os.Open(strings.TrimSpace(string(file)))
	})
}

var ownPackage = regexp.MustCompile(regexp.QuoteMeta(module) + `[a-z/]+\.`)

// describe gives a line for a name and, if it is a type, for each of its fields and methods.
func describe(object types.Object) []string {
	name := object.Name()
	switch object := object.(type) {
	case *types.Const:
		return []string{name + " = " + object.Val().ExactString()}
	case *types.Var, *types.Func:
		return []string{name + " " + object.Type().String()}
	}
	lines := []string{name + " type " + object.Type().Underlying().String()}
	if fields, ok := object.Type().Underlying().(*types.Struct); ok {
		lines[0] = name + " type struct"
		for i := range fields.NumFields() {
			if field := fields.Field(i); field.Exported() && !slices.Contains(engineOnly, name+"."+field.Name()) {
				lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s.%s %s %s", name, field.Name(), field.Type(), fields.Tag(i))))
			}
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if method.Obj().Exported() && !slices.Contains(engineOnly, name+"."+method.Obj().Name()) {
			lines = append(lines, fmt.Sprintf("%s.%s %s", name, method.Obj().Name(), method.Type()))
		}
	}
	return lines
}
