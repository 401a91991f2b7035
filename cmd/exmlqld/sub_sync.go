package main

import (
	"bufio"
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/disk"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
)

func newSubSyncCommand(remote *connectionFlags) *cobra.Command {
	var options client.SyncOptions
	var printed format
	limits := core.DefaultLimits()
	command := &cobra.Command{
		Use:   "sync FOLDER...",
		Short: "Deploy a folder of subscriptions, all at once",
		Long: `Sync makes the server match a folder. All changes take effect between the same two documents, or
none does. A changed subscription keeps its matches in progress as with "sub add".
If a file has a mistake, or the folder is missing or has no subscriptions, nothing changes.`,
		Example: `  exmlqld sub sync rules/ --prefix shop- --prune --dry-run
  exmlqld sub sync rules/ --prefix shop- --prune`,
		Args: needs("a folder of queries", 1, -1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := checkPrefix(command, options.Prefix); err != nil {
				return err
			}
			subscriptions, err := compileToSync(command, args, options.Prune, limits)
			if err != nil {
				return err
			}
			printWarnings(command, subscriptions)
			texts := map[string]string{}
			for _, s := range subscriptions {
				texts[s.Name()] = s.Text()
			}
			return remote.withClient(func(api *client.Client) error {
				report, err := api.SyncSubscriptions(command.Context(), texts, options)
				if err != nil {
					return err
				}
				printSyncWarnings(command, report, subscriptions, options.Prefix)
				return printSync(command, report, options.DryRun, printed)
			})
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.BoolVar(&options.DryRun, "dry-run", false, "change nothing, and print a diff with the open matches at stake")
	flags.BoolVar(&options.Prune, "prune", false, "remove the subscriptions that are not in the folder")
	flags.StringVar(&options.Prefix, "prefix", "", "put `TEXT` before each name, and touch no subscription without it")
	flags.BoolVar(&options.Warm, "warm", false, "build the new subscriptions' matches in progress from the server's log")
	flags.BoolVar(&options.Cold, "cold", false, "start the changed subscriptions empty")
	command.MarkFlagsMutuallyExclusive("warm", "cold")
	addTextFormatFlag(flags, &printed)
	addQueryLimitFlags(flags, &limits)
	return command
}

func compileToSync(command *cobra.Command, args []string, prunes bool, limits core.Limits) ([]*exmlql.Subscription, error) {
	if prunes {
		for _, arg := range args {
			if err := checkWholeFolder(arg); err != nil {
				return nil, err
			}
		}
	}
	return compileQueries(command, args, limits)
}

// checkWholeFolder fails for what may be only a part of the rules. A broken link may have led to a folder of them.
func checkWholeFolder(arg string) error {
	files, isFolder, err := corpus.Walk(disk.FS, arg)
	if arg == stdinArgument || err == nil && !isFolder {
		return usageErrorf("--prune takes folders, and %s is none; all that is not in it would be removed", arg)
	}
	for _, file := range files {
		if _, err := corpus.File(disk.FS, file); err != nil {
			return fmt.Errorf("%w; mend or remove the link, as --prune would remove any rules behind it", err)
		}
	}
	return err
}

// checkPrefix refuses an empty one, since an unset variable must not widen a prune.
func checkPrefix(command *cobra.Command, prefix string) error {
	if command.Flags().Changed("prefix") && !exmlql.ValidName(prefix) {
		return usageErrorf("--prefix %q: want the start of a name, such as shop-", prefix)
	}
	return nil
}

// printSyncWarnings leaves out the queries' own warnings, which come first and have been printed with their files.
func printSyncWarnings(command *cobra.Command, report client.SyncReport, subscriptions []*exmlql.Subscription, prefix string) {
	own := map[string]int{}
	for _, s := range subscriptions {
		own[apitype.WithPrefix(prefix, s.Name())] = len(s.Warnings())
	}
	for _, change := range report.Changes {
		printServerWarnings(command, change.Warnings[min(own[change.Name], len(change.Warnings)):])
	}
}

// printSync fails for a dry run of a sync that would be refused.
func printSync(command *cobra.Command, report client.SyncReport, isDry bool, printed format) (failure error) {
	out, outcomes := bufio.NewWriter(command.OutOrStdout()), map[string]int{}
	for _, change := range report.Changes {
		outcomes[change.Outcome]++
		switch {
		case printed == formatJSONL:
			_ = newJSONEncoder(out).Encode(change) // A failure shows in Flush.
		case isDry:
			fmt.Fprintf(out, "%s\n%s", describeChange(change, true), change.Diff)
		default:
			command.PrintErrln(describeChange(change, false))
		}
		if change.Refusal != "" {
			failure = cmp.Or(failure, fmt.Errorf("the sync would be refused: %s", change.Refusal))
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	totals := fmt.Sprintf("%d created, %d replaced, %d deleted and %d unchanged", outcomes["created"], outcomes["replaced"], outcomes["deleted"], report.Unchanged)
	if isDry {
		totals = "a dry run, so nothing has changed; it would leave " + totals
	} else if report.Sequence != 0 {
		totals += fmt.Sprint(", at log sequence ", report.Sequence)
	}
	command.PrintErrln(totals)
	return failure
}

func describeChange(change client.SyncChange, isDry bool) string {
	text := change.Outcome + " " + change.Name
	if isDry {
		text = "would " + strings.TrimSuffix(change.Outcome, "d") + " " + change.Name
	}
	open := fmt.Sprintf("%d open matches", change.Open)
	if change.Open == 1 {
		open = "1 open match"
	}
	switch {
	case change.Refusal != "":
		return text + ": refused, with " + open + " at stake"
	case change.Open == 0:
		return text
	case change.State == "rebuilt":
		return text + ": " + open + " rebuilt from the log"
	}
	return text + ": " + open + " " + change.State
}
