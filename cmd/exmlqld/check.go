package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/replay"
	"github.com/exmlql/exmlqld/internal/inspect/vet"
	"github.com/exmlql/exmlqld/server"
)

func newCheckCommand() *cobra.Command {
	var strict bool
	var prefix string
	var surroundings vet.Server
	limits := core.DefaultLimits()
	command := &cobra.Command{
		Use:   "check QUERIES...",
		Short: "Find mistakes in subscriptions",
		Long: `Check reports each mistake with its place, and warns of what is legal but seldom meant.
It also names rules that could never work on a server that has just these subscriptions, inputs and tables.
Queries are files, folders of .exmlql files, or - for standard input.`,
		Example: "  exmlqld check examples/orders",
		Args:    needs("a query file or a folder of them", 1, -1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := checkPrefix(command, prefix); err != nil {
				return err
			}
			subscriptions, err := compileQueries(command, args, limits)
			warnings := printWarnings(command, subscriptions)
			if err == nil && prefix != "" {
				subscriptions, err = withPrefix(subscriptions, prefix, limits)
			}
			if err == nil {
				warnings += printFutile(command, surroundings, subscriptions)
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
	command.Flags().StringSliceVar(&surroundings.Inputs, "inputs", []string{server.DefaultInput}, "`SUBJECTS` that take documents on the server, with commas")
	command.Flags().StringSliceVar(&surroundings.Tables, "table", nil, "`NAMES` of the tables that the server has, with commas")
	command.Flags().StringVar(&prefix, "prefix", "", "put `TEXT` before each name, as \"sub sync\" will")
	addQueryLimitFlags(command.Flags(), &limits)
	return command
}

// printFutile tells of what can never work on a server with these subscriptions, and returns how many there are.
func printFutile(command *cobra.Command, surroundings vet.Server, subscriptions []*exmlql.Subscription) (n int) {
	surroundings.Subscriptions = slices.Values(subscriptions)
	for i, table := range surroundings.Tables {
		// The NAME=FILE of a replay serves too.
		surroundings.Tables[i], _, _ = strings.Cut(table, "=")
	}
	for _, subscription := range subscriptions {
		for _, warning := range surroundings.Warnings(subscription) {
			command.PrintErrln(warning)
			n++
		}
	}
	return n
}

// withPrefix returns subscriptions under the names that a sync gives them.
func withPrefix(subscriptions []*exmlql.Subscription, prefix string, limits core.Limits) (renamed []*exmlql.Subscription, err error) {
	compiler, taken := newCompiler(limits), map[string]bool{}
	for _, s := range subscriptions {
		name := apitype.WithPrefix(prefix, s.Name())
		if taken[name] {
			return nil, fmt.Errorf("with the prefix %s, two subscriptions are called %s; rename one", prefix, name)
		}
		taken[name] = true
		next, err := compiler.ParseOne(name, s.Text())
		if err != nil {
			return nil, err
		}
		renamed = append(renamed, next)
	}
	return renamed, nil
}
