package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/base/words"
)

func newAsideCommand() *cobra.Command {
	command := &cobra.Command{Use: "aside", Short: "List, inspect and retry what was set aside (dead letters)"}
	remote := addConnectionFlags(command.PersistentFlags())
	command.AddCommand(newAsideListCommand(remote), newAsideShowCommand(remote), newAsideRetryCommand(remote))
	return command
}

func newAsideListCommand(remote *connectionFlags) *cobra.Command {
	var printed format
	var filter client.AsideFilter
	command := &cobra.Command{
		Use:     "ls [NAME]",
		Aliases: []string{"list"},
		Short:   "List what was set aside, oldest first",
		Long:    "Ls lists all that was set aside, or what one subscription has missed. A * marks a document that was refused for all.",
		Args:    needs("at most a subscription's name", 0, 1),
		RunE: remote.runs(func(command *cobra.Command, api *client.Client, args []string) error {
			filter.Subscription = strings.Join(args, "")
			return printList(command.OutOrStdout(), api.Asides(command.Context(), filter), printed,
				"ID\tTIME\tSEQUENCE\tSUBSCRIPTION\tREASON\tRETRIED\tCAUSE", asideRow)
		}),
	}
	command.Flags().StringVar(&filter.Reason, "reason", "", "list only those with this `REASON`, such as malformed or late")
	command.Flags().StringVar(&filter.Since, "since", "", "begin at `WHEN`: an RFC 3339 time, or a duration such as 15m before now")
	addTextFormatFlag(command.Flags(), &printed)
	return command
}

func asideRow(a client.StoredAside) string {
	const mostCause = 160
	retried := "no"
	if a.Retried {
		retried = "yes"
	}
	return fmt.Sprintf("%s\t%s\t%d\t%s\t%s\t%s\t%s", a.ID, a.Time.Format(time.RFC3339), a.Sequence, cmp.Or(a.Subscription, "*"),
		a.Reason, retried, words.Printable(words.Cut(a.Cause, mostCause)))
}

func newAsideShowCommand(remote *connectionFlags) *cobra.Command {
	var printed format
	command := &cobra.Command{
		Use:     "show ID",
		Short:   "Print a document that was set aside, and why",
		Long:    "Show prints the document's bytes on standard output, and why it was set aside on standard error.",
		Example: "  exmlqld aside show a12 > mended.xml",
		Args:    needs("an aside's ID", 1, 1),
		RunE: remote.runs(func(command *cobra.Command, api *client.Client, args []string) error {
			a, document, err := api.Aside(command.Context(), args[0])
			if err != nil {
				return err
			}
			if printed == formatJSONL {
				return newJSONEncoder(command.OutOrStdout()).Encode(apitype.AsidePiece{StoredAside: a, Payload: wire.PayloadOf(document)})
			}
			printAside(command.ErrOrStderr(), a, len(document))
			if isTerminal(command.OutOrStdout()) && !bytes.HasSuffix(document, []byte("\n")) {
				document = append(document, '\n')
			}
			_, err = command.OutOrStdout().Write(document)
			return err
		}),
	}
	addTextFormatFlag(command.Flags(), &printed)
	return command
}

func printAside(w io.Writer, a client.StoredAside, stored int) {
	fmt.Fprintln(w, describeAside(client.Message{Subscription: a.Subscription, Aside: &client.Aside{
		Reason: a.Reason, Cause: a.Cause, Sequence: a.Sequence, Subject: a.Subject, Line: a.Line, Column: a.Column,
	}}))
	if stored < a.Size {
		fmt.Fprintf(w, "only the first %d of its %d bytes are still stored\n", stored, a.Size)
	}
	if a.Partial {
		fmt.Fprintln(w, "part of the document may have been used all the same")
	}
	if a.Retried {
		fmt.Fprintln(w, "it has been retried")
	}
}

func newAsideRetryCommand(remote *connectionFlags) *cobra.Command {
	var options client.RetryOptions
	var mended string
	command := &cobra.Command{
		Use:   "retry ID...",
		Short: "Give documents, once, to the subscriptions that missed them",
		Long: `Retry gives the document of an aside, or a mended one, to just the subscription that missed it.
One that was refused for all, as a malformed one is, goes to all. It arrives now, with its subject and headers.
That happens once, however often the command is run. If it is set aside again, the new aside can be retried.`,
		Example: `  exmlqld aside retry a12 a15
  exmlqld aside retry a12 --with mended.xml`,
		Args: needs("an aside's ID", 1, -1),
		RunE: func(command *cobra.Command, ids []string) (err error) {
			if command.Flags().Changed("with") {
				if options.Mended, err = readMended(command, mended, ids); err != nil {
					return err
				}
			}
			return remote.withClient(func(api *client.Client) error { return retryAll(command, api, ids, options) })
		},
	}
	command.Flags().StringVar(&mended, "with", "", "give the document in `FILE`, or - for standard input, in its place")
	command.Flags().BoolVar(&options.Force, "force", false, "go ahead although part of the document may have been used already")
	return command
}

func readMended(command *cobra.Command, file string, ids []string) ([]byte, error) {
	if len(ids) > 1 || file == "" {
		return nil, usageErrorf("--with takes a file, and goes with one ID")
	}
	document, err := readFile(file, command.InOrStdin())
	if err == nil && len(document) == 0 {
		err = fmt.Errorf("%s is empty", file)
	}
	return document, err
}

// retryAll goes on after the server has refused one.
func retryAll(command *cobra.Command, api *client.Client, ids []string, options client.RetryOptions) (failure error) {
	for _, id := range ids {
		change, err := api.RetryAside(command.Context(), id, options)
		switch {
		case errors.As(err, new(*client.Error)):
			command.PrintErrln("exmlqld:", err)
			failure = errReported
		case err != nil:
			return err
		case change.Outcome == "unchanged":
			command.PrintErrf("%s has been retried before, and is not given again\n", id)
		default:
			printServerWarnings(command, change.Warnings)
			command.PrintErrf("retried %s for %s, at log sequence %d\n", id, cmp.Or(change.Name, "all subscriptions"), change.Sequence)
		}
	}
	return failure
}
