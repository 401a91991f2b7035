package main

import (
	"bufio"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/words"
)

func newSubHistoryCommand(remote *connectionFlags) *cobra.Command {
	var printed format
	command := &cobra.Command{
		Use:   "history NAME",
		Short: "Print the last versions of a subscription",
		Long: `History prints the last ten versions of a subscription, newest first, each as a diff from the one
before. They outlast the log's retention, and the subscription's removal.`,
		Args: needs("a subscription's name", 1, 1),
		RunE: remote.runs(func(command *cobra.Command, api *client.Client, args []string) error {
			if printed == formatJSONL {
				return printList(command.OutOrStdout(), api.Versions(command.Context(), args[0]), printed, "", nil)
			}
			var versions []client.Version
			for version, err := range api.Versions(command.Context(), args[0]) {
				if err != nil {
					return err
				}
				versions = append(versions, version)
			}
			return printVersions(command.OutOrStdout(), versions)
		}),
	}
	addTextFormatFlag(command.Flags(), &printed)
	return command
}

func printVersions(w io.Writer, versions []client.Version) error {
	out := bufio.NewWriter(w)
	for i, v := range versions {
		fmt.Fprint(out, "version ", v.Number)
		if v.Sequence != 0 {
			fmt.Fprintf(out, ", %s, log sequence %d", v.Time.Format(time.RFC3339), v.Sequence)
		}
		if v.Text == "" {
			fmt.Fprint(out, ": removed\n\n")
			continue
		} else if i == 0 {
			fmt.Fprint(out, ": in force")
		}
		var before client.Version
		if i+1 < len(versions) {
			before = versions[i+1]
		}
		fmt.Fprintf(out, "\n%s\n", words.Diff(before.Text, v.Text))
	}
	return out.Flush()
}

func newSubRollbackCommand(remote *connectionFlags) *cobra.Command {
	var options client.RollbackOptions
	command := &cobra.Command{
		Use:   "rollback NAME",
		Short: "Go back to an earlier version of a subscription",
		Long: `Rollback puts the version before the present one in force, or brings back a subscription that was
removed. That makes a new version, so a second rollback undoes the first; --to names one from "sub history".
Matches in progress are kept as with "sub add".`,
		Args: needs("a subscription's name", 1, 1),
		RunE: remote.runs(func(command *cobra.Command, api *client.Client, args []string) error {
			change, err := api.RollBackSubscription(command.Context(), args[0], options)
			if err != nil {
				return err
			}
			printServerWarnings(command, change.Warnings)
			command.PrintErrln(describeOutcome(change))
			return nil
		}),
	}
	command.Flags().Var(countLimit{&options.To}, "to", "go back to the version with this number")
	command.Flags().BoolVar(&options.Cold, "cold", false, "start it empty")
	return command
}
