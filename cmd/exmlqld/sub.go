package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/replay"
)

func newSubCommand() *cobra.Command {
	command := &cobra.Command{Use: "sub", Short: "Add, deploy, list, inspect, pause and remove subscriptions"}
	remote := addConnectionFlags(command.PersistentFlags())
	command.AddCommand(newSubAddCommand(remote), newSubListCommand(remote), newSubShowCommand(remote), newSubPendingCommand(remote), newSubRemoveCommand(remote))
	command.AddCommand(newSubPriorityCommand(remote), newSubSyncCommand(remote), newSubPauseCommand(remote), newSubResumeCommand(remote))
	command.AddCommand(newSubHistoryCommand(remote), newSubRollbackCommand(remote))
	return command
}

func newSubAddCommand(remote *connectionFlags) *cobra.Command {
	var name string
	var warm, cold bool
	limits := core.DefaultLimits()
	command := &cobra.Command{
		Use:   "add QUERIES...",
		Short: "Put subscriptions in force",
		Long: `Add puts subscriptions in force, each in place of any with the same name. If any file has a
mistake, nothing is sent.

A changed subscription keeps its matches in progress, or has them built again from the server's log.
If some would be lost, it is refused unless --cold is given. A new one starts empty or, with --warm,
with what the log gives it. Nothing is sent for the past.`,
		Example: `  exmlqld sub add examples/orders
  echo 'WHERE <order/>' | exmlqld sub add --name orders -`,
		Args: needs("a query file, a folder of them, or - for standard input", 1, -1),
		RunE: func(command *cobra.Command, args []string) error {
			subscriptions, err := compileToAdd(command, args, name, limits)
			if err != nil {
				return err
			}
			printWarnings(command, subscriptions)
			return remote.withClient(func(api *client.Client) error {
				put := api.PutSubscriptions
				if warm {
					put = oneByOne(api.WarmSubscription)
				} else if cold {
					put = oneByOne(api.ColdSubscription)
				}
				return addAll(command, subscriptions, put)
			})
		},
	}
	command.Flags().StringVar(&name, "name", "", "`NAME` for a single subscription, in place of its file's")
	command.Flags().BoolVar(&warm, "warm", false, "build a new subscription's matches in progress from the server's log")
	command.Flags().BoolVar(&cold, "cold", false, "start a changed subscription empty")
	command.MarkFlagsMutuallyExclusive("warm", "cold")
	addQueryLimitFlags(command.Flags(), &limits)
	return command
}

// A putter is like Client.PutSubscriptions.
type putter func(context.Context, iter.Seq2[string, string]) iter.Seq2[client.Change, error]

func oneByOne(put func(ctx context.Context, name, text string) (client.Change, error)) putter {
	return func(ctx context.Context, texts iter.Seq2[string, string]) iter.Seq2[client.Change, error] {
		return func(yield func(client.Change, error) bool) {
			for name, text := range texts {
				change, err := put(ctx, name, text)
				if !yield(change, err) || err != nil {
					return
				}
			}
		}
	}
}

// mostListed is how many subscriptions a terminal is told of one by one. More get a progress bar.
const mostListed = 100

// addAll returns the first refusal, after it has told of all that is in force.
func addAll(command *cobra.Command, subscriptions []*exmlql.Subscription, put putter) (failure error) {
	texts := func(yield func(name, text string) bool) {
		for _, s := range subscriptions {
			if !yield(s.Name(), s.Text()) {
				return
			}
		}
	}
	bar := progressOf(command.ErrOrStderr(), int64(len(subscriptions)), len(subscriptions) > mostListed, progressbar.OptionShowCount())
	answered, rebuilt, outcomes := 0, 0, map[string]int{}
	for change, err := range put(command.Context(), texts) {
		s := subscriptions[answered]
		answered++
		bar.show(int64(answered))
		if err != nil {
			failure = cmp.Or(failure, err)
			continue
		}
		if len(change.Warnings) > 0 {
			bar.clear()
			// The query's own warnings come first, and have been printed with their files.
			printServerWarnings(command, change.Warnings[min(len(s.Warnings()), len(change.Warnings)):])
		}
		outcomes[change.Outcome]++
		if bar.bar == nil {
			command.PrintErrln(describeOutcome(change))
		} else if change.Rebuilt {
			rebuilt++
		}
	}
	if bar.bar != nil {
		fmt.Fprintf(bar, "%d created, %d replaced and %d unchanged, of %d, in %v\n",
			outcomes["created"], outcomes["replaced"], outcomes["unchanged"], len(subscriptions), bar.elapsed())
	}
	if rebuilt > 0 {
		command.PrintErrf("the state of %s was built from the log\n", words.Count(rebuilt, "subscription"))
	}
	return failure
}

func describeOutcome(change client.Change) string {
	text := change.Outcome + " " + change.Name
	switch {
	case !change.Rebuilt:
		return text
	case change.Outcome == "created":
		return text + ": its state was built from the log"
	}
	return text + ": its state was rebuilt from the log"
}

func compileToAdd(command *cobra.Command, args []string, name string, limits core.Limits) ([]*exmlql.Subscription, error) {
	if name == "" {
		subscriptions, err := compileQueries(command, args, limits)
		if err != nil {
			return nil, err
		}
		return subscriptions, replay.Check(subscriptions)
	}
	if len(args) > 1 {
		return nil, usageErrorf("--name goes with one query file")
	}
	text, err := readFile(args[0], command.InOrStdin())
	if err != nil {
		return nil, err
	}
	subscription, err := newCompiler(limits).ParseOne(name, string(text))
	if err != nil {
		command.PrintErrln(err)
		return nil, errReported
	}
	return []*exmlql.Subscription{subscription}, nil
}

func newSubShowCommand(remote *connectionFlags) *cobra.Command {
	var printed format
	command := &cobra.Command{
		Use:   "show NAME",
		Short: "Print a subscription's text and counters",
		Long:  "Show prints a subscription's text on standard output, and its counters on standard error.",
		Args:  needs("a subscription's name", 1, 1),
		RunE: remote.runs(func(command *cobra.Command, api *client.Client, args []string) error {
			s, err := api.Subscription(command.Context(), args[0])
			if err != nil {
				return err
			}
			if printed == formatJSONL {
				return newJSONEncoder(command.OutOrStdout()).Encode(s)
			}
			_, err = fmt.Fprintln(command.OutOrStdout(), strings.TrimRight(s.Text, "\n"))
			printCounters(command.ErrOrStderr(), s)
			return err
		}),
	}
	addTextFormatFlag(command.Flags(), &printed)
	return command
}

func printCounters(w io.Writer, s client.Subscription) {
	fmt.Fprintln(w)
	for _, block := range s.Blocks {
		fmt.Fprintf(w, "%s matched %s\n", words.Block(block.Name), words.Count(block.Matches, "time"))
	}
	fmt.Fprintf(w, "%s, %d stored (%d bytes), %d set aside\n", words.Count(s.Results, "result"), s.Stored, s.StoredBytes, s.SetAside)
	if s.Placement != "" {
		fmt.Fprintf(w, "priority %d, %d behind the log\n%s\n", s.Priority, s.Lag, words.Printable(s.Placement))
	}
	if s.Paused {
		fmt.Fprintln(w, `it is paused, so its results are not published; "exmlqld sub resume" ends that`)
	}
	if s.OutOfReach {
		fmt.Fprintln(w, `its detector is away and out of reach, so only results and asides are counted here; "exmlqld site show" says where it is`)
	} else if s.Away {
		fmt.Fprintln(w, `its detector is away; "exmlqld site show" says where it is`)
	}
	if s.Faults > 0 {
		fmt.Fprintln(w, words.Faults(s.Faults, s.FaultSample))
	}
}

func newSubRemoveCommand(remote *connectionFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "rm NAME...",
		Aliases: []string{"remove", "delete"},
		Short:   "Remove subscriptions, with their matches in progress",
		Args:    needs("a subscription's name", 1, -1),
		RunE:    remote.runs(forEachName((*client.Client).DeleteSubscription)),
	}
}

func newSubPauseCommand(remote *connectionFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "pause NAME...",
		Short: "Stop publishing the results of subscriptions",
		Long: `Pause withholds the results of subscriptions until they are resumed. They go on taking documents, so
their matches in progress stay right, and a payment that comes in the pause is not missed. Deadlines pass
as usual. The results of that time are never sent; "exmlqld explain" shows them.`,
		Args: needs("a subscription's name", 1, -1),
		RunE: remote.runs(forEachName((*client.Client).PauseSubscription)),
	}
}

func newSubResumeCommand(remote *connectionFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "resume NAME...",
		Short: "Publish the results of paused subscriptions again",
		Args:  needs("a subscription's name", 1, -1),
		RunE:  remote.runs(forEachName((*client.Client).ResumeSubscription)),
	}
}

// forEachName goes on after the server has refused one.
func forEachName(do func(*client.Client, context.Context, string) (client.Change, error)) func(*cobra.Command, *client.Client, []string) error {
	return func(command *cobra.Command, api *client.Client, names []string) (failure error) {
		for _, name := range names {
			change, err := do(api, command.Context(), name)
			switch {
			case errors.As(err, new(*client.Error)):
				command.PrintErrln("exmlqld:", err)
				failure = errReported
			case err != nil:
				return err
			default:
				printServerWarnings(command, change.Warnings)
				command.PrintErrln(change.Outcome, change.Name)
			}
		}
		return failure
	}
}
