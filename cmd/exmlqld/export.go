package main

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/words"
)

func newExportCommand() *cobra.Command {
	var options client.ExportOptions
	command := &cobra.Command{
		Use:   "export",
		Short: "Print a stretch of a server's log as a corpus",
		Long: `Export prints the documents in a server's log, with their subjects, times and headers, for replay,
explain and test, with the tables and each change to them. What the server could not read is left out.`,
		Example: `  exmlqld export --since 1h > hour.xml
  exmlqld export | exmlqld replay draft.exmlql -`,
		Args: needs("no arguments", 0, 0),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.Since, "since", "start", "where to begin: "+whenUsage)
	flags.StringVar(&options.Until, "until", "", "end at `WHEN`, rather than now")
	remote := addConnectionFlags(flags)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := cmp.Or(checkWhen("since", options.Since), checkWhen("until", options.Until)); err != nil {
			return err
		}
		return remote.withClient(func(api *client.Client) error { return export(command, api, options) })
	}
	return command
}

func export(command *cobra.Command, api *client.Client, options client.ExportOptions) error {
	totals, err := api.Export(command.Context(), command.OutOrStdout(), options)
	if err != nil {
		return err
	}
	printServerWarnings(command, totals.Warnings)
	if totals.Refused > 0 {
		command.PrintErrf("left out %s that the server set aside\n", words.Count(totals.Refused, "document"))
	}
	command.PrintErrf("exported %s; for the same timers to fire, replay with --until %s\n",
		words.Count(totals.Documents, "document"), totals.Until.UTC().Format(time.RFC3339Nano))
	return nil
}
