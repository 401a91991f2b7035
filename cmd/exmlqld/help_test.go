package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/internal/testkit/golden"
)

// The golden file records every command and flag. A released one may never change its meaning or go.
func TestHelp(t *testing.T) {
	var text strings.Builder
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		fmt.Fprintf(&text, "==== %s\n", command.CommandPath())
		command.InitDefaultHelpFlag()
		if err := command.Help(); err != nil {
			t.Fatal(err)
		}
		for _, sub := range command.Commands() {
			visit(sub)
		}
	}
	root := newRootCommand()
	root.SetOut(&text)
	root.InitDefaultVersionFlag()
	visit(root)
	golden.Check(t, "testdata/help.txt", text.String())
}
