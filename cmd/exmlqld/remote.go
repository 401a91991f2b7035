package main

import (
	"context"
	"fmt"
	"io"
	"iter"
	"os"
	"os/signal"
	"syscall"
	"text/tabwriter"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/client"
)

// withClient runs work on a connection to the server.
func (c *connectionFlags) withClient(work func(*client.Client) error) error {
	// Refusals reach work as errors, so the library need not print them too.
	conn, err := c.connect(nats.MaxReconnects(-1), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if err != nil {
		return err
	}
	defer conn.Close()
	api, err := client.New(conn, client.Options{Timeout: c.timeout})
	if err != nil {
		return err
	}
	return work(api)
}

// runs makes the body of a command that needs nothing but a client.
func (c *connectionFlags) runs(work func(*cobra.Command, *client.Client, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		return c.withClient(func(api *client.Client) error { return work(command, api, args) })
	}
}

// untilInterrupted ends at the first Ctrl-C. A second one ends the process.
func untilInterrupted(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// printList prints items as JSON lines, or as columns under a heading. Tabs divide a row's cells.
func printList[T any](w io.Writer, items iter.Seq2[T, error], printed format, heading string, row func(T) string) error {
	columns, encoder := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0), newJSONEncoder(w)
	if printed == formatText && heading != "" {
		fmt.Fprintln(columns, heading)
	}
	for item, err := range items {
		if err != nil {
			return err
		}
		if printed == formatText {
			fmt.Fprintln(columns, row(item))
		} else if err := encoder.Encode(item); err != nil {
			return err
		}
	}
	return columns.Flush()
}
