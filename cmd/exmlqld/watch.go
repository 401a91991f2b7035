package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

type watchFlags struct {
	remote *connectionFlags
	format format
	from   string
	count  int
}

func newWatchCommand() *cobra.Command {
	var f watchFlags
	command := &cobra.Command{
		Use:   "watch [NAME]",
		Short: "Print a server's results as they come",
		Long: `Watch prints the results of one subscription, or of all, each once, until it is interrupted.
What the server sets aside is reported on standard error.`,
		Example: `  exmlqld watch
  exmlqld watch unpaid --from 1h --format jsonl`,
		Args: needs("at most a subscription's name", 0, 1),
		RunE: f.run,
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.from, "from", "", "begin with stored results: `WHEN` is start, an RFC 3339 time, or a duration such as 15m before now")
	flags.Var(countLimit{&f.count}, "count", "exit after this many results")
	addResultFormatFlag(flags, &f.format)
	f.remote = addConnectionFlags(flags)
	return command
}

func (f *watchFlags) run(command *cobra.Command, args []string) error {
	options, err := f.options(args)
	if err != nil {
		return err
	}
	return f.remote.withClient(func(api *client.Client) error {
		ctx, stop := untilInterrupted(command.Context())
		defer stop()
		watcher, err := api.Watch(ctx, options)
		if err != nil {
			return err
		}
		defer watcher.Close()
		if len(args) == 1 && isTerminal(command.ErrOrStderr()) {
			if _, err := api.Subscription(ctx, args[0]); errors.Is(err, client.ErrNotFound) {
				command.PrintErrf("there is no subscription called %s yet\n", args[0])
			}
		}
		command.PrintErrln("watching", redactURL(f.remote.url()))
		return printMessages(ctx, command, watcher, f.format, f.count)
	})
}

func (f *watchFlags) options(args []string) (client.WatchOptions, error) {
	options := client.WatchOptions{Asides: true, FromStart: f.from == "start"}
	if len(args) == 1 {
		options.Subscription = args[0]
	}
	if f.from == "" || options.FromStart {
		return options, nil
	}
	if ago, err := corpus.ParseDuration(f.from); err == nil {
		options.From = time.Now().Add(-ago)
	} else if options.From, err = corpus.ParseTime(f.from); err != nil {
		return options, usageErrorf("--from %s: want start, a time such as 2026-03-01T09:00:00Z, or a duration such as 15m", f.from)
	}
	return options, nil
}

// printMessages prints count results, or with 0 all of them until ctx ends.
func printMessages(ctx context.Context, command *cobra.Command, watcher *client.Watcher, f format, count int) error {
	out := newPrinter(command.OutOrStdout(), f)
	for printed := 0; count == 0 || printed < count; {
		message, err := watcher.Next(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil:
			return err
		case message.Aside != nil:
			command.PrintErrln(describeAside(message))
			continue
		}
		out.print(asResult(message))
		if err := out.flush(); err != nil {
			return err
		}
		printed++
	}
	return nil
}

// asResult cannot know whether a message was forwarded, so it allows for any encoding.
func asResult(m client.Message) core.Result {
	charset := xmlscan.Charset(m.ContentType)
	if strings.EqualFold(charset, "utf-8") {
		charset = ""
	}
	return core.Result{
		Subscription: m.Subscription, Subject: m.Subject, XML: m.XML, Start: m.Start, Finish: m.Finish,
		Members: m.Members, MemberCount: m.MemberCount, Forwarded: true, Charset: charset, Incomplete: m.Incomplete, Faults: m.Faults,
	}
}

func describeAside(m client.Message) string {
	text := fmt.Sprintf("set aside (%s)", m.Aside.Reason)
	if m.Subscription != "" {
		text += " by " + m.Subscription
	}
	text += fmt.Sprintf(": log sequence %d", m.Aside.Sequence)
	if m.Aside.Subject != "" {
		text += " on " + m.Aside.Subject
	}
	if m.Aside.Line > 0 {
		text += fmt.Sprintf(", line %d, column %d", m.Aside.Line, m.Aside.Column)
	}
	return words.Printable(text + ": " + m.Aside.Cause)
}
