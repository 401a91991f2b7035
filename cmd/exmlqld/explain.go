package main

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
	"github.com/exmlql/exmlqld/internal/inspect/replay"
)

type explainFlags struct {
	options             replay.Options
	format              format
	tables, keys, names []string

	remote  *connectionFlags
	since   string
	summary bool
	// offline names the flags that mean nothing to a server.
	offline []string
}

func newExplainCommand() *cobra.Command {
	var f explainFlags
	command := &cobra.Command{
		Use:   "explain QUERIES... [INPUTS...] | NAME",
		Short: "Say why a subscription fires, or why it does not",
		Long: `Explain runs subscriptions over documents, as replay does, and tells what happened to each document:
which block it matched or, if it nearly did, the first thing that failed. It then follows each
match to its end, and lists what is still waiting.

With no inputs it prints the plan: blocks, keys, operators, and how long each thing is kept.

Given a NAME that is no file or folder, it explains what that subscription did on a running server.`,
		Example: `  exmlqld explain --sub unpaid --key id=1001 examples/orders examples/orders/input.xml
  exmlqld explain examples/orders/paid.exmlql
  exmlqld explain --format dot examples/orders | dot -Tsvg > orders.svg
  exmlqld explain unpaid --key id=42 --since 1h`,
		Args: needs("queries, and inputs if it is to run them; or the name of a subscription on a server", 1, -1),
		RunE: f.run,
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&f.names, "sub", nil, "explain only the subscription called `NAME`; the others still run")
	flags.StringArrayVar(&f.keys, "key", nil, "explain only what concerns one value of a key: `NAME=VALUE`")
	flags.BoolVar(&f.summary, "summary", false, "count the causes, with one example of each")
	addChoice(flags, &f.format, "format", "print text, jsonl or, for plans, dot", formatText, formatJSONL, formatDot)
	flags.StringArrayVar(&f.tables, "table", nil, tableFlagUsage)
	f.options.AddFlags(flags)
	addLimitFlags(flags, &f.options.Limits)
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "key" && flag.Name != "format" && flag.Name != "summary" {
			f.offline = append(f.offline, flag.Name)
		}
	})
	flags.StringVar(&f.since, "since", "1h", "on a server, how far back to explain: "+whenUsage)
	f.remote = addConnectionFlags(flags)
	return command
}

func (f *explainFlags) run(command *cobra.Command, args []string) error {
	if f.summary && f.format == formatDot {
		return usageErrorf("--format dot draws the plan, so leave out --summary")
	}
	if asksServer(command, args) {
		return f.explainLive(command, args)
	}
	queries, inputs, err := sortArguments(args)
	if err != nil {
		return err
	}
	if len(queries) == 0 {
		return usageErrorf("explain needs a query: a file whose name ends in %s, or a folder of them", queryExtension)
	}
	all, err := compileQueries(command, queries, f.options.Limits)
	if err != nil {
		return err
	}
	chosen, err := f.choose(all)
	if err != nil {
		return err
	}
	out := f.printer(command)
	// Unlike replay, it does not take a folder of queries for the input too.
	if len(queries) == len(args) {
		return f.printPlans(command, out, chosen)
	}
	if f.format == formatDot {
		return usageErrorf("--format dot draws the plan, so leave out the inputs")
	}
	job := replay.Job{Options: f.options, Subscriptions: all, Now: time.Now().UTC(), OnResult: func(core.Result) {}}
	if job.Entries, err = readTables(f.tables, command.InOrStdin()); err != nil {
		return err
	}
	if job.Inputs, err = findInputs(inputs, command.InOrStdin()); err != nil {
		return err
	}
	return f.explainReplay(command, out, job, chosen)
}

func (f *explainFlags) printer(command *cobra.Command) *explainPrinter {
	out := newExplainPrinter(command.OutOrStdout(), f.format)
	if f.summary {
		out.summaries = map[string]*explain.Summary{}
	}
	return out
}

func (f *explainFlags) choose(all []*exmlql.Subscription) ([]*exmlql.Subscription, error) {
	var names []string
	for _, s := range all {
		names = append(names, s.Name())
	}
	for _, name := range f.names {
		if !slices.Contains(names, name) {
			return nil, usageErrorf("--sub %s: the queries have only %.200s", name, strings.Join(names, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(s *exmlql.Subscription) bool {
		return len(f.names) > 0 && !slices.Contains(f.names, s.Name())
	}), nil
}

func (f *explainFlags) printPlans(command *cobra.Command, out *explainPrinter, chosen []*exmlql.Subscription) error {
	for _, name := range []string{"key", "summary", "table", "drain", "until", "sort", "each", "framing"} {
		if command.Flags().Changed(name) {
			return usageErrorf("--%s needs an input: a file, a folder, or - for standard input", name)
		}
	}
	var plans []*explain.Plan
	for _, s := range chosen {
		plans = append(plans, explain.Describe(s))
	}
	return out.plans(plans)
}

// withKey returns the subscriptions that have the key of --key.
func (f *explainFlags) withKey(chosen []*exmlql.Subscription) (explain.Key, []*exmlql.Subscription, error) {
	key, err := explain.ParseKey(f.keys)
	if err != nil {
		return nil, nil, usageErrorf("--key: %w", err)
	}
	chosen = slices.DeleteFunc(chosen, func(s *exmlql.Subscription) bool {
		unsuited := key.Check(s)
		if unsuited != nil {
			err = unsuited
		}
		return unsuited != nil
	})
	if len(chosen) == 0 && err != nil {
		return nil, nil, usageErrorf("--key: %w", err)
	}
	return key, chosen, nil
}

// explainMemory is shared by all the subscriptions. Past it, the oldest inputs are printed before the run ends.
const explainMemory = 128 << 20

func (f *explainFlags) explainReplay(command *cobra.Command, out *explainPrinter, job replay.Job, chosen []*exmlql.Subscription) error {
	key, chosen, err := f.withKey(chosen)
	if err != nil {
		return err
	}
	var recorders []*explain.Recorder
	// The first step loads the tables and subscriptions, which is nothing to explain.
	job.AfterStep = func(e *core.Engine, _ core.Config) *core.Engine {
		for _, s := range chosen[len(recorders):] {
			options := explain.Options{Key: key, Source: s, MaxBytes: explainMemory / len(chosen), Spill: out.input, ForSummary: f.summary}
			recorders = append(recorders, explain.Record(e, s.Name(), options))
		}
		return e
	}
	job.BeforeDocument = func(place corpus.Place) {
		for _, r := range recorders {
			r.Locate(place.String())
		}
	}
	job.AfterBatch = func(int64) error { return out.Flush() }
	// The replay's own notes come last, where they are seen.
	notes := &firstBytes{room: 64 << 10}
	job.Log = notes
	totals, err := replay.Run(job)
	if err != nil {
		return err
	}
	for _, r := range recorders {
		x, err := r.Explanation()
		if err != nil {
			return err
		}
		out.explanation(x)
	}
	if err := out.Flush(); err != nil {
		return err
	}
	if command.PrintErrf("%s%v\n", notes.text, totals); totals.Failed() {
		return errReported
	}
	return nil
}

// firstBytes keeps whole writes for as long as it has room.
type firstBytes struct {
	text []byte
	room int
}

func (w *firstBytes) Write(text []byte) (int, error) {
	if len(w.text) < w.room {
		w.text = append(w.text, text...)
	}
	return len(text), nil
}
