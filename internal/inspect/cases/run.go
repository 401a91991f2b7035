package cases

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/inspect/replay"
)

// Runner runs cases as "exmlqld replay" would. The zero value is ready.
type Runner struct {
	// Now is the finish of a first document that gives none. The default is the start of 2030.
	Now time.Time
	// AfterStep is that of replay.Job: it may swap the engine after each step.
	AfterStep func(*core.Engine, core.Config) *core.Engine
	// LimitFlags, if set, adds the flags with which a case can set limits.
	LimitFlags func(*pflag.FlagSet, *core.Limits)
}

// Outcome is what a run gave.
type Outcome struct {
	Results []core.Result
	// Log is what a replay would print on standard error, and Failed says that its status would not be 0.
	Log    string
	Failed bool

	now time.Time
}

// Test runs a case, and says how the outcome differs from what it wants.
func (r Runner) Test(c *Case) error { return c.Check(r.Run(c)) }

// Run replays a case.
func (r Runner) Run(c *Case) Outcome {
	outcome := Outcome{now: cmp.Or(r.Now, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))}
	var log strings.Builder
	totals, err := r.replay(c, replay.Job{
		Entries: c.Entries, Inputs: []corpus.Source{corpus.Bytes(inputSection, c.Input)},
		Now: outcome.now, Log: &log, AfterStep: r.AfterStep,
		OnResult: func(result core.Result) { outcome.Results = append(outcome.Results, result) },
	})
	if err != nil {
		fmt.Fprintln(&log, err)
	} else {
		fmt.Fprintln(&log, totals)
	}
	outcome.Log, outcome.Failed = log.String(), err != nil || totals.Failed()
	return outcome
}

func (r Runner) replay(c *Case, job replay.Job) (_ replay.Totals, err error) {
	if job.Options, err = r.options(c.Flags); err != nil {
		return replay.Totals{}, fmt.Errorf("%s: %w", flagsSection, err)
	}
	if job.Subscriptions, err = exmlql.Parse(c.QueryFile, c.Query); err != nil {
		return replay.Totals{}, err
	}
	return replay.Run(job)
}

func (r Runner) options(args []string) (replay.Options, error) {
	var options replay.Options
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	options.AddFlags(flags)
	if r.LimitFlags != nil {
		r.LimitFlags(flags, &options.Limits)
	}
	err := flags.Parse(args)
	if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("%q is no flag", flags.Arg(0))
	}
	return options, err
}
