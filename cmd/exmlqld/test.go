package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/internal/disk"
	"github.com/exmlql/exmlqld/internal/inspect/cases"
)

type testFlags struct {
	update, verbose bool
	junit           string
}

// verdict is how one case went.
type verdict struct {
	file    string
	took    time.Duration
	failure error
}

func newTestCommand() *cobra.Command {
	var f testFlags
	command := &cobra.Command{
		Use:   "test CASES...",
		Short: "Run test cases for subscriptions",
		Long: `Test replays each case, and shows how its results differ from the wanted ones.
A case is a .txtar file, and a folder stands for all those in it:

  -- query.exmlql --
  WHERE <order id=$id/> CONSTRUCT <seen id=$id/>
  -- input.xml --
  <order id="1"/>
  -- want.xml --
  <seen id="1"/>

With no query section, NAME.txtar tests the file NAME.exmlql beside it. Other sections are
table/NAME.xml, flags (for replay, in place of --drain), warn and error (lines to be logged).`,
		Example: "  exmlqld test examples",
		Args:    needs("a case file or a folder of them", 1, -1),
		RunE:    f.run,
	}
	command.Flags().BoolVar(&f.update, "update", false, "write the results into the cases that want others")
	command.Flags().BoolVarP(&f.verbose, "verbose", "v", false, "name the cases that pass too")
	command.Flags().StringVar(&f.junit, "junit", "", "write a JUnit report to `FILE`")
	return command
}

func (f *testFlags) run(command *cobra.Command, args []string) error {
	var files []string
	for _, arg := range args {
		found, err := cases.Find(disk.FS, arg)
		if err != nil {
			return err
		}
		files = append(files, found...)
	}
	verdicts, failed, out := make([]verdict, len(files)), 0, command.OutOrStdout()
	for i, file := range files {
		began := time.Now()
		updated, err := f.test(file)
		verdicts[i] = verdict{file, time.Since(began), err}
		switch {
		case err != nil:
			failed++
			fmt.Fprintf(out, "FAIL %s\n%s\n", file, indent(err.Error()))
		case updated:
			fmt.Fprintln(out, "updated", file)
		case f.verbose:
			fmt.Fprintln(out, "ok  ", file)
		}
	}
	fmt.Fprintf(out, "%d passed, %d failed\n", len(files)-failed, failed)
	if f.junit != "" {
		if err := writeJUnit(f.junit, verdicts); err != nil {
			return err
		}
	}
	if failed > 0 {
		return errReported
	}
	return nil
}

func (f *testFlags) test(file string) (updated bool, err error) {
	c, err := cases.Read(disk.FS, file)
	if err != nil {
		return false, err
	}
	outcome := cases.Runner{Now: time.Now().UTC(), LimitFlags: addLimitFlags}.Run(c)
	if err := c.Check(outcome); err == nil || !f.update || c.CheckLog(outcome) != nil {
		return false, err
	}
	return true, replaceFile(file, c.Updated(outcome))
}
