// Command exmlqld is a content-based composite event server for XML, with the
// tools to write, test and replay its subscriptions.
package main

import (
	"context"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set for a release with -ldflags "-X main.version=…".
var version string

func main() {
	root := newRootCommand()
	stdout, flushOut := guardTerminal(os.Stdout)
	stderr, flushErr := guardTerminal(os.Stderr)
	root.SetOut(stdout)
	root.SetErr(stderr)
	command, err := root.ExecuteContextC(context.Background())
	flushOut()
	status := reportError(stderr, command, err)
	flushErr()
	os.Exit(status)
}

func newRootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "exmlqld",
		Short: "Detect patterns in streams of XML documents",
		Long: `exmlqld detects patterns in streams of XML documents. Subscriptions in EXML-QL
say what to look for, within one document or across many, and what to send.

Run "exmlqld demo" to see it work.`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addGroup(root, "Write and try subscriptions:", newShapeCommand(), newReplayCommand(), newExplainCommand(), newCheckCommand(), newTestCommand(), newFmtCommand(), newPlanCommand())
	addGroup(root, "Run a server:", newDemoCommand(), newServeCommand(), newBackupCommand(), newRestoreCommand())
	addGroup(root, "Use a running server:", newSubCommand(), newTableCommand(), newCatalogCommand(), newPublishCommand(), newWatchCommand(), newAsideCommand(),
		newBacktestCommand(), newExportCommand(), newConnectorsCommand(), newPartitionsCommand(), newSiteCommand())
	markUsageErrors(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
