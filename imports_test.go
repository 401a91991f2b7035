package exmlqld_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/exmlql/exmlqld/"

// layers are the packages of docs/architecture.md, from the top.
var layers = []string{
	"cmd/exmlqld", "server client", "internal/site/placement", "engine", "internal/core", "compose patterns",
	"eventgraph construct", "fsm", "exmlql interval",
}

func layerOf(path string) int {
	name, isOurs := strings.CutPrefix(path, module)
	return slices.IndexFunc(layers, func(layer string) bool { return isOurs && slices.Contains(strings.Fields(layer), name) })
}

// listPackages gives a line for each package, with its path and then those that the field lists.
func listPackages(t *testing.T, field string) (packages [][]string) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		packages = append(packages, strings.Fields(line))
	}
	return packages
}

func TestImportsPointDown(t *testing.T) {
	for _, p := range listPackages(t, "Deps") {
		for _, dependency := range p[1:] {
			if above := layerOf(dependency); above >= 0 && above < layerOf(p[0]) {
				t.Errorf("%s depends on %s", p[0], dependency)
			}
		}
	}
}

func TestTheCoreHasNoInputOrOutput(t *testing.T) {
	core := map[string]bool{}
	for _, p := range listPackages(t, "Deps") {
		if layerOf(p[0]) >= layerOf(module+"internal/site/placement") {
			for _, path := range p {
				core[path] = true
			}
		}
	}
	for _, p := range listPackages(t, "Imports") {
		for _, imported := range p[1:] {
			if core[p[0]] && (slices.Contains([]string{"os", "net", "net/http", "log"}, imported) || strings.Contains(imported, "nats-io")) {
				t.Errorf("%s imports %s", p[0], imported)
			}
		}
	}
}
