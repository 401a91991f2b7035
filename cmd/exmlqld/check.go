package main

import (
	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/replay"
)

func newCheckCommand() *cobra.Command {
	var strict bool
	limits := core.DefaultLimits()
	command := &cobra.Command{
		Use:   "check QUERIES...",
		Short: "Find mistakes in subscriptions",
		Long: `Check reports each mistake with its place, and warns of what is legal but seldom meant.
Queries are files, folders of .exmlql files, or - for standard input.`,
		Example: "  exmlqld check examples/orders",
		Args:    needs("a query file or a folder of them", 1, -1),
		RunE: func(command *cobra.Command, args []string) error {
			subscriptions, err := compileQueries(command, args, limits)
			warnings := printWarnings(command, subscriptions)
			if err == nil {
				err = replay.Check(subscriptions)
			}
			if err != nil {
				return err
			}
			command.PrintErrf("%s, no mistakes, %s\n", words.Count(len(subscriptions), "subscription"), words.Count(warnings, "warning"))
			if strict && warnings > 0 {
				return errReported
			}
			return nil
		},
	}
	command.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	addQueryLimitFlags(command.Flags(), &limits)
	return command
}
