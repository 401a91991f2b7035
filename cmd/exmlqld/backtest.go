package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/core"
)

type backtestFlags struct {
	remote  *connectionFlags
	options client.BacktestOptions
	limits  core.Limits
	format  format
	name    string
	quiet   bool
}

func newBacktestCommand() *cobra.Command {
	f := backtestFlags{limits: core.DefaultLimits()}
	command := &cobra.Command{
		Use:   "backtest QUERY",
		Short: "Run a draft over a server's log, and publish nothing",
		Long: `Backtest prints the results that a subscription would have sent, had it been in force. It runs on the
server, over the retained log and with the tables as they were. Nothing is published or changed.

With --against it prints only the results that would appear or disappear if the draft replaced NAME.`,
		Example: `  exmlqld backtest draft.exmlql --since 24h
  exmlqld backtest draft.exmlql --against unpaid`,
		Args: needs("a query file, or - for standard input", 1, 1),
		RunE: f.run,
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.options.Since, "since", "24h", "where to begin: "+whenUsage)
	flags.StringVar(&f.options.Until, "until", "", "end at `WHEN`, rather than now")
	flags.StringVar(&f.options.Against, "against", "", "compare with the subscription called `NAME` on the server")
	flags.StringVar(&f.name, "sub", "", "of several subscriptions in the file, run the one called `NAME`")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "print only the totals")
	addResultFormatFlag(flags, &f.format)
	addQueryLimitFlags(flags, &f.limits)
	f.remote = addConnectionFlags(flags)
	return command
}

func (f *backtestFlags) run(command *cobra.Command, args []string) error {
	if err := cmp.Or(checkWhen("since", f.options.Since), checkWhen("until", f.options.Until)); err != nil {
		return err
	}
	draft, err := f.compile(command, args)
	if err != nil {
		return err
	}
	return f.remote.withClient(func(api *client.Client) error {
		out := newPrinter(command.OutOrStdout(), f.format)
		take := func(result client.BacktestResult) error {
			out.printChange(new(asResult(result.Message)), result.Change)
			return nil
		}
		if f.quiet {
			take = nil
		}
		totals, err := api.Backtest(command.Context(), draft.Name(), draft.Text(), f.options, take)
		if err := cmp.Or(out.flush(), err); err != nil {
			return err
		}
		printServerWarnings(command, totals.Warnings)
		command.PrintErrln(f.summary(totals))
		return nil
	})
}

func (f *backtestFlags) compile(command *cobra.Command, args []string) (*exmlql.Subscription, error) {
	all, err := compileQueries(command, args, f.limits)
	if err != nil {
		return nil, err
	}
	if len(all) != 1 || f.name != "" {
		name := cmp.Or(f.name, f.options.Against)
		if all = slices.DeleteFunc(all, func(s *exmlql.Subscription) bool { return s.Name() != name }); len(all) == 0 {
			return nil, usageErrorf("backtest runs one subscription; name one of those in %s with --sub", args[0])
		}
	}
	printWarnings(command, all)
	return all[0], nil
}

func (f *backtestFlags) summary(totals client.BacktestTotals) string {
	text := words.Count(totals.Documents, "document") + ", " + words.Count(totals.Results, "result")
	if totals.SetAside > 0 {
		text += fmt.Sprintf(", %d set aside", totals.SetAside)
	}
	if f.options.Against != "" {
		text += fmt.Sprintf("; against %s, %d would appear, %d disappear, %d move in time and %d stay the same",
			f.options.Against, totals.Appear, totals.Disappear, totals.Moved, totals.Same)
	}
	return text
}
