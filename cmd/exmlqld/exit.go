package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
)

const (
	exitSuccess   = 0
	exitFailure   = 1 // a bad subscription, a refused document or a failed operation
	exitWrongCall = 2
)

// usageError is a wrong call: the command line is at fault, not a file or the server.
type usageError struct{ error }

func usageErrorf(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// errReported fails a command that has already said why.
var errReported = errors.New("failed")

// reportError prints what ended a command and returns the exit status.
func reportError(w io.Writer, command *cobra.Command, err error) int {
	switch {
	case err == nil:
		return exitSuccess
	case errors.Is(err, errReported):
		return exitFailure
	case errors.As(err, new(usageError)):
		fmt.Fprintf(w, "exmlqld: %v\nRun \"%s --help\" for usage.\n", err, command.CommandPath())
		return exitWrongCall
	}
	fmt.Fprintf(w, "exmlqld: %v\n", err)
	return exitFailure
}

// markUsageErrors makes cobra's complaints about flags, arguments and unknown
// commands into usage errors, for command and all below it.
func markUsageErrors(command *cobra.Command) {
	isGroup := command.HasSubCommands() && !command.Runnable()
	command.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		if before := command.Flags().Args(); isGroup && len(before) > 0 { // The flag may be right for the command that was meant.
			return refuseUnknownCommand(command, before)
		}
		return usageError{err}
	})
	if isGroup {
		command.Args = cobra.ArbitraryArgs
		command.RunE = refuseUnknownCommand
	}
	check := command.Args
	if check == nil {
		check = cobra.ArbitraryArgs
	}
	command.Args = func(command *cobra.Command, args []string) error {
		if err := errors.Join(check(command, args), command.ValidateRequiredFlags(), command.ValidateFlagGroups()); err != nil {
			return usageError{err}
		}
		return nil
	}
	for _, child := range command.Commands() {
		markUsageErrors(child)
	}
}

func refuseUnknownCommand(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		if !command.HasParent() {
			return command.Help()
		}
		var names []string
		for _, child := range command.Commands() {
			names = append(names, child.Name())
		}
		return usageErrorf("%s needs one of: %s", command.Name(), strings.Join(names, ", "))
	}
	command.SuggestionsMinimumDistance = 2
	if near := command.SuggestionsFor(args[0]); len(near) > 0 {
		return usageErrorf("unknown command %q; did you mean %q?", args[0], near[0])
	}
	return usageErrorf("unknown command %q", args[0])
}

// needs accepts from least to most arguments, or any number above least if most is negative.
func needs(what string, least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		name := strings.TrimPrefix(command.CommandPath(), command.Root().Name()+" ")
		switch {
		case len(args) < least:
			return fmt.Errorf("%s needs %s", name, what)
		case most >= 0 && len(args) > most:
			return fmt.Errorf("unexpected argument %q: %s takes %s", args[most], name, what)
		}
		return nil
	}
}
