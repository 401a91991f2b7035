package main

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/server"
)

func addClusterFlags(flags *pflag.FlagSet, o *server.Options) {
	flags.StringVar(&o.Cluster, "cluster", "", "`HOST:PORT` at which the other nodes reach this one")
	flags.StringSliceVar(&o.Routes, "routes", nil, "the --cluster `ADDRESSES` of the nodes, with commas")
	flags.StringVar(&o.Node, "node", "", "`NAME` of this node (default the host's name and the --cluster port)")
	flags.IntVar(&o.Replicas, "replicas", 0, "keep each stream on `N` nodes (default 3 with --cluster)")
	flags.IntVar(&o.Partitions, "partitions", 0, "divide the work into `N` parts, for as many nodes; more than one cannot be changed later")
	flags.IntVar(&o.Logs, "logs", 0, "divide the documents by subject among `N` logs, so that each node reads only its own; cannot be changed later")
	flags.StringVar(&o.GrowFrom, "grow-from", "", "data `DIR` of a single server, to copy into a new cluster")
}

func newPartitionsCommand() *cobra.Command {
	var printed format
	command := &cobra.Command{
		Use:   "partitions",
		Short: "List a server's partitions, with their nodes and how far behind they are",
		Args:  needs("no arguments", 0, 0),
	}
	addTextFormatFlag(command.Flags(), &printed)
	command.RunE = addConnectionFlags(command.Flags()).runs(func(command *cobra.Command, api *client.Client, _ []string) error {
		status, err := api.Status(command.Context())
		if err != nil {
			return err
		}
		all := func(yield func(client.Partition, error) bool) {
			for _, p := range status.Partitions {
				if !yield(p, nil) {
					return
				}
			}
		}
		return printList(command.OutOrStdout(), all, printed, "PARTITION\tNODE\tBEHIND\tSTORED\tBUSY", func(p client.Partition) string {
			last := max(status.Sequence+status.Lag, p.Sequence)
			return fmt.Sprintf("%d\t%s\t%d\t%d\t%.1fs", p.Number, cmp.Or(words.Printable(p.Node), "-"), last-p.Sequence, p.Stored, p.BusySeconds)
		})
	})
	return command
}

func newSubPriorityCommand(remote *connectionFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "priority NAME NUMBER",
		Short: "Change a subscription's priority, and keep its matches in progress",
		Long: `Priority gives a subscription another priority than its text does, until it is replaced.
Under overload, higher priorities stay current and lower ones wait in the log.`,
		Example: `  exmlqld sub priority fire-alarm 10
  exmlqld sub priority -- statistics -1`,
		Args: needs("a subscription's name and a number", 2, 2),
		RunE: func(command *cobra.Command, args []string) error {
			priority, err := strconv.ParseInt(args[1], 10, 32)
			if err != nil {
				return usageErrorf("a priority is a whole number, not %q", args[1])
			}
			return remote.withClient(func(api *client.Client) error {
				if _, err := api.SetPriority(command.Context(), args[0], int(priority)); err != nil {
					return err
				}
				command.PrintErrln(args[0], "has priority", priority)
				return nil
			})
		},
	}
}
