package main

import (
	"bufio"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/compose"
)

func newPlanCommand() *cobra.Command {
	var only []string
	var partitions, logs uint8
	var printed format
	var method string
	command := &cobra.Command{
		Use:   "plan [QUERIES...]",
		Short: "Show which subscriptions are equivalent, and what each can reuse",
		Long: `Plan shows each subscription's canonical form, its equivalents, the services that it can reuse, and its
estimated traffic with and without them. Rewrites that can change what is detected are given apart, as advice.
It also says how each is placed among partitions, and why.

With no queries it plans a server's subscriptions, at their measured rates. With queries and --server it
plans the queries against what that server has. For a site it also shows what "site show" does.`,
		Example: `  exmlqld plan examples/orders
  exmlqld plan --server nats://127.0.0.1:4222 new.exmlql`,
	}
	source := addCatalogSource(command.Flags())
	addTextFormatFlag(command.Flags(), &printed)
	addChoice(command.Flags(), &method, "method", "compose by the index, or by substitution", "index", "substitution")
	command.Flags().StringArrayVar(&only, "name", nil, "plan only the subscription or service called `NAME` (repeatable)")
	command.Flags().Uint8Var(&partitions, "partitions", 0, "place them among `N` partitions (default the server's)")
	command.Flags().Uint8Var(&logs, "logs", 0, "place them as on a server with `N` logs")
	command.RunE = func(command *cobra.Command, args []string) error {
		catalog, names, err := source.load(command, args)
		if err != nil {
			return err
		}
		placements, err := source.placements(command, catalog, args, int(partitions), int(logs))
		if err != nil {
			return err
		}
		if only != nil {
			names = only
		}
		out := bufio.NewWriter(command.OutOrStdout())
		defer out.Flush()
		for i, name := range names {
			p, ok := catalog.Plan(name, methods[method])
			if !ok {
				return fmt.Errorf("there is no subscription or declared service %q", name)
			}
			if printed == formatText {
				printPlan(out, placedPlan{p, placements[name]}, i == 0)
			} else if err := newJSONEncoder(out).Encode(placedPlan{p, placements[name]}); err != nil {
				return err
			}
		}
		if source.site != nil && printed == formatText && only == nil {
			if len(names) > 0 {
				fmt.Fprintln(out)
			}
			printSite(out, *source.site)
		}
		if len(names) == 0 {
			command.PrintErrln("there are no subscriptions to plan")
		}
		return out.Flush()
	}
	return command
}

type placedPlan struct {
	compose.Plan
	Placement string `json:"placement,omitempty"`
}

var methods = map[string]compose.Method{"index": compose.ByIndex, "substitution": compose.BySubstitution}
