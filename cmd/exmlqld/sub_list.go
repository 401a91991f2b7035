package main

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/apitype"
)

func newSubListCommand(remote *connectionFlags) *cobra.Command {
	var printed format
	var query client.SubscriptionQuery
	command := &cobra.Command{
		Use:     "ls [WORD...]",
		Aliases: []string{"list"},
		Short:   "List the subscriptions, with their counters",
		Long:    "Ls lists the subscriptions whose names contain each of the words, in any case.",
		Example: `  exmlqld sub ls --sort results --limit 10
  exmlqld sub ls billing --never-matched`,
		RunE: remote.runs(func(command *cobra.Command, api *client.Client, search []string) error {
			query.Search, query.Sort = strings.Join(search, " "), strings.ReplaceAll(query.Sort, "-", "_")
			found, err := findSubscriptions(command.Context(), api, query)
			if err != nil {
				return err
			}
			return printList(command.OutOrStdout(), listOf(found), printed, "NAME\tRESULTS\tSTORED\tSET ASIDE\tFAULTS\tMATCHES", subscriptionRow)
		}),
	}
	flags := command.Flags()
	addChoice(flags, &query.Sort, "sort", "by name, or the highest first of results, matches, stored, set-aside or faults",
		"name", "results", "matches", "stored", "set-aside", "faults")
	flags.BoolVar(&query.NeverMatched, "never-matched", false, "list only those that have matched nothing")
	flags.Var(countLimit{&query.Limit}, "limit", "list at most this many")
	addTextFormatFlag(flags, &printed)
	return command
}

func subscriptionRow(s client.Subscription) string {
	row := fmt.Sprintf("%s\t%d\t%d\t%d\t%d\t%d", s.Name, s.Results, s.Stored, s.SetAside, s.Faults, s.Matches())
	if s.Paused {
		row += " (paused)"
	}
	return row
}

// findSubscriptions returns query.Limit of them, or all. Counters move between two requests,
// so a list of several pages is read in order of name, which misses none, and sorted here.
func findSubscriptions(ctx context.Context, api *client.Client, query client.SubscriptionQuery) (all []client.Subscription, err error) {
	most, counter := cmp.Or(query.Limit, math.MaxInt), apitype.SortCounters[query.Sort]
	page, err := api.FindSubscriptions(ctx, query)
	if err != nil || page.Next == "" || len(page.Subscriptions) == most {
		return page.Subscriptions, err
	}
	query.Sort, query.Limit = "", 0
	for page.Next != "" && (counter != nil || len(all) < most) {
		if page, err = api.FindSubscriptions(ctx, query); err != nil {
			return nil, err
		}
		all, query.After = append(all, page.Subscriptions...), page.Next
	}
	if counter != nil {
		slices.SortStableFunc(all, func(a, b client.Subscription) int { return cmp.Compare(counter(b), counter(a)) })
	}
	return all[:min(len(all), most)], nil
}

func listOf[T any](items []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}
