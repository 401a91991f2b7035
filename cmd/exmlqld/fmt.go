package main

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/exmlql"
)

type fmtFlags struct{ write, list, diff bool }

func newFmtCommand() *cobra.Command {
	var f fmtFlags
	command := &cobra.Command{
		Use:   "fmt [QUERIES...]",
		Short: "Lay out subscriptions in the standard way",
		Long: `Fmt prints queries in the standard layout, with their comments. With no file it reads standard input.
With --list or --diff, and without --write, it fails if a file would change.`,
		Example: "  exmlqld fmt --write examples",
		RunE:    f.run,
	}
	command.Flags().BoolVarP(&f.write, "write", "w", false, "change the files")
	command.Flags().BoolVarP(&f.list, "list", "l", false, "name the files whose layout differs")
	command.Flags().BoolVarP(&f.diff, "diff", "d", false, "show the changes")
	return command
}

func (f *fmtFlags) run(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		args = []string{stdinArgument}
	}
	if f.write && slices.Contains(args, stdinArgument) {
		return usageErrorf("--write needs files, not standard input")
	}
	files, err := findQueries(args)
	if err != nil {
		return err
	}
	var failure error
	for _, file := range files {
		if err := f.format(command, file); errors.Is(err, errReported) {
			failure = err
		} else if err != nil {
			return err
		}
	}
	return failure
}

func (f *fmtFlags) format(command *cobra.Command, file string) error {
	before, err := readFile(file, command.InOrStdin())
	if err != nil {
		return err
	}
	name, out := queryFileName(file), command.OutOrStdout()
	after, err := exmlql.Format(name, before)
	switch {
	case err != nil:
		command.PrintErrln(err)
		return errReported
	case *f == fmtFlags{}:
		_, err := out.Write(after)
		return err
	case bytes.Equal(before, after):
		return nil
	}
	if f.list {
		fmt.Fprintln(out, name)
	}
	if f.diff {
		fmt.Fprintf(out, "%s", diff.Diff(name+".orig", before, name, after))
	}
	if f.write {
		return replaceFile(file, after)
	}
	return errReported
}
