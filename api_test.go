package exmlqld_test

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/internal/testkit/golden"
)

// faces are the files that hold what is promised of packages which also serve the engine.
var faces = map[string]string{"fsm": "filters.go", "eventgraph": "detector.go", "construct": "parse.go"}

// The golden files record what programs can depend on. A released line may never change or go.
func TestAPI(t *testing.T) {
	for _, p := range listPackages(t, "GoFiles") {
		folder, isBelow := strings.CutPrefix(p[0], module)
		top, _, _ := strings.Cut(folder, "/")
		isPublic := isBelow && !strings.Contains(p[0], "/internal/") && !slices.Contains([]string{"cmd", "bench", "examples", "patterns"}, top)
		if face, ok := faces[folder]; ok {
			p = []string{p[0], face}
		}
		// Package wire is internal, but holds the subjects and headers.
		if isPublic || folder == "internal/base/wire" {
			golden.Check(t, "testdata/api/"+filepath.Base(folder)+".txt", exported(t, folder, p[1:]))
		}
	}
}

// exported prints a package's exported declarations in order of their text, so that moving one changes nothing.
func exported(t *testing.T, folder string, files []string) string {
	var all []string
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(folder, name), nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		ast.FileExports(file)
		for _, declaration := range file.Decls {
			if f, ok := declaration.(*ast.FuncDecl); ok {
				if f.Body = nil; f.Recv != nil && !ast.IsExported(strings.TrimPrefix(printed(t, f.Recv.List[0].Type), "*")) {
					continue
				}
			}
			all = append(all, printed(t, declaration))
		}
	}
	slices.Sort(all)
	return fmt.Sprintln(strings.Join(all, "\n"))
}

func printed(t *testing.T, node ast.Node) string {
	var text bytes.Buffer
	if err := format.Node(&text, token.NewFileSet(), node); err != nil {
		t.Fatal(err)
	}
	return text.String()
}
