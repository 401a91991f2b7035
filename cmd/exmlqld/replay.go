package main

import (
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/inspect/replay"
)

type replayFlags struct {
	options replay.Options
	format  format
	tables  []string
	quiet   bool
}

func newReplayCommand() *cobra.Command {
	var f replayFlags
	command := &cobra.Command{
		Use:   "replay QUERIES... INPUTS...",
		Short: "Run subscriptions over files, with no server",
		Long: `Replay runs subscriptions over documents in files, and prints the results that a server would send.

Queries are .exmlql files, or folders of them. Inputs are files of one or more documents,
folders, .gz files, or - for standard input. A stamp before a document gives its subject and times:

  <?exmlql subject="xml.orders" finish="2026-03-01T09:00:00Z"?>

Time stops when the input ends, so an absence that is not yet due needs --drain or --until.
A document that is refused is reported and skipped, and the exit status is then 1.`,
		Example: `  exmlqld replay --drain examples/orders
  exmlqld replay --each Event --sort --format jsonl logons.exmlql export.xml.gz`,
		Args: needs("queries and inputs", 1, -1),
		RunE: f.run,
	}
	flags := command.Flags()
	flags.SortFlags = false
	addResultFormatFlag(flags, &f.format)
	flags.StringArrayVar(&f.tables, "table", nil, tableFlagUsage)
	f.options.AddFlags(flags)
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "print only the totals")
	addLimitFlags(flags, &f.options.Limits)
	return command
}

// flushInterval is how long results may be held back while files are read.
const flushInterval = 50 * time.Millisecond

func (f *replayFlags) run(command *cobra.Command, args []string) error {
	job, err := f.job(command, args)
	if err != nil {
		return err
	}
	out := newPrinter(command.OutOrStdout(), f.format)
	bar := newProgress(command.ErrOrStderr(), job.Inputs, f.quiet || !isTerminal(command.OutOrStdout()))
	job.OnResult, job.LendsResults, job.Log = out.print, true, afterResults{out, bar}
	if f.quiet {
		job.OnResult, job.Log = func(core.Result) {}, io.Discard
	}
	mayWait := slices.ContainsFunc(job.Inputs, corpus.Source.MayWait)
	var flushed time.Time
	job.AfterBatch = func(consumed int64) error {
		if !mayWait && time.Since(flushed) < flushInterval {
			return nil
		}
		flushed = time.Now()
		bar.show(consumed)
		return out.flush()
	}
	totals, err := replay.Run(job)
	bar.clear()
	if err == nil {
		err = out.flush()
	}
	if err != nil {
		return err
	}
	command.PrintErrf("%v in %v\n", totals, bar.elapsed())
	if totals.Failed() {
		return errReported
	}
	return nil
}

func (f *replayFlags) job(command *cobra.Command, args []string) (replay.Job, error) {
	job := replay.Job{Options: f.options, Now: time.Now().UTC()}
	queries, inputs, err := sortArguments(args)
	switch {
	case err != nil:
		return job, err
	case len(queries) == 0:
		return job, usageErrorf("replay needs a query: a file whose name ends in %s, or a folder of them", queryExtension)
	case len(inputs) == 0:
		return job, usageErrorf("replay needs an input: a file, a folder, or - for standard input")
	}
	if job.Entries, err = readTables(f.tables, command.InOrStdin()); err != nil {
		return job, err
	}
	if job.Subscriptions, err = compileQueries(command, queries, f.options.Limits); err != nil {
		return job, err
	}
	job.Inputs, err = findInputs(inputs, command.InOrStdin())
	return job, err
}

// afterResults keeps messages in their place among the results, where both go to one terminal.
type afterResults struct {
	results *printer
	log     io.Writer
}

func (w afterResults) Write(text []byte) (int, error) {
	_ = w.results.flush()
	return w.log.Write(text)
}
