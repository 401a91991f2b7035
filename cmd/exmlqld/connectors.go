package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/words"
)

func newConnectorsCommand() *cobra.Command {
	var printed format
	command := &cobra.Command{
		Use:   "connectors",
		Short: "List a server's sources, tables and sinks, with their positions, lags and last errors",
		Args:  needs("no arguments", 0, 0),
	}
	addTextFormatFlag(command.Flags(), &printed)
	command.RunE = addConnectionFlags(command.Flags()).runs(func(command *cobra.Command, api *client.Client, _ []string) error {
		connectors, err := api.Connectors(command.Context())
		if err != nil {
			return err
		}
		all := func(yield func(client.Connector, error) bool) {
			for _, c := range connectors {
				if !yield(c, nil) {
					return
				}
			}
		}
		const heading = "ROLE\tNAME\tKIND\tNODE\tSTATE\tMOVED\tASIDE\tLAG\tPOSITION\tLAST ERROR"
		return printList(command.OutOrStdout(), all, printed, heading, connectorRow)
	})
	return command
}

func connectorRow(c client.Connector) string {
	cell := func(text string) string { return cmp.Or(words.Printable(text), "-") }
	if c.LastError != "" {
		c.LastError = c.LastErrorTime.Format(time.RFC3339) + " " + c.LastError
	}
	return fmt.Sprintf("%s\t%s\t%s\t%s\t%s\t%d\t%d\t%d\t%s\t%s",
		cell(c.Role), cell(c.Name), cell(c.Kind), cell(c.Node), cell(c.State), c.Moved, c.SetAside, c.Lag, cell(c.Position), cell(c.LastError))
}
