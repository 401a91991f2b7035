package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

type publishFlags struct {
	remote  *connectionFlags
	subject string
	speed   float64
	reading corpus.Options
}

func newPublishCommand() *cobra.Command {
	f := publishFlags{reading: corpus.Options{MaxBytes: xmlscan.DefaultBytes}}
	command := &cobra.Command{
		Use:   "publish INPUTS...",
		Short: "Send documents to a server",
		Long: `Publish sends the documents in files, folders, .gz files or - (standard input), in order,
and waits until the server has stored them all. Each goes to its stamp's subject, or to xml.in.

A document's finish is when the server receives it, and it keeps the length of its stamp's interval.
The server checks documents later: "exmlqld watch" shows those that it sets aside.`,
		Example: `  exmlqld publish examples/orders
  exmlqld publish --each Event --subject xml.windows export.xml.gz`,
		Args: needs("an input: a file, a folder, or - for standard input", 1, -1),
		RunE: f.run,
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.subject, "subject", "", "send every document to `SUBJECT`, whatever its stamp says")
	flags.Float64Var(&f.speed, "speed", 0, "keep the pace of the stamps, `X` times as fast (default: no pauses)")
	flags.StringVar(&f.reading.Each, "each", "", "make a document of each element called `NAME`, for one huge export")
	f.reading.Framing.AddFlag(flags)
	addDocumentLimitFlag(flags, &f.reading.MaxBytes)
	f.remote = addConnectionFlags(flags)
	return command
}

func (f *publishFlags) run(command *cobra.Command, args []string) error {
	if command.Flags().Changed("speed") && !(f.speed > 0) {
		return usageErrorf("--speed must be more than 0")
	}
	if err := corpus.CheckSubject(cmp.Or(f.subject, corpus.DefaultSubject)); err != nil {
		return usageErrorf("--subject: %w", err)
	}
	inputs, err := findInputs(args, command.InOrStdin())
	if err != nil {
		return err
	}
	return f.remote.withClient(func(api *client.Client) error {
		publisher, bar := api.Publisher(), newProgress(command.ErrOrStderr(), inputs, true)
		refused, err := f.send(command.Context(), publisher, inputs, bar)
		if err == nil {
			err = publisher.Flush(command.Context())
		}
		totals := words.Count(publisher.Acknowledged()-publisher.Duplicates(), "document") + " stored"
		if n := publisher.Duplicates(); n > 0 {
			totals += ", " + words.Count(n, "duplicate") + " dropped"
		}
		if refused > 0 {
			totals += fmt.Sprintf(", %d refused", refused)
			err = cmp.Or(err, errReported)
		}
		fmt.Fprintf(bar, "%s in %v\n", totals, bar.elapsed())
		return err
	})
}

// send publishes the inputs, and counts the documents that it could not read.
func (f *publishFlags) send(ctx context.Context, publisher *client.Publisher, inputs []corpus.Source, bar *progress) (refused int, err error) {
	reader, pace := corpus.NewReader(inputs, f.reading), pace{speed: f.speed}
	defer reader.Close()
	tables := map[string]bool{}
	for {
		d, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return refused, nil
		} else if err != nil {
			fmt.Fprintln(bar, err)
			refused++
			continue
		}
		if d.Table.Name != "" {
			if !tables[d.Table.Name] {
				fmt.Fprintf(bar, "%v: the entries of the table %s are left out; load it with table put\n", d.Place, words.Printable(d.Table.Name))
			}
			tables[d.Table.Name] = true
			continue
		}
		if err := pace.wait(ctx, d.Finish); err != nil {
			return refused, err
		}
		err = publisher.Publish(ctx, client.Document{
			Subject: cmp.Or(f.subject, d.Subject, corpus.DefaultSubject), Header: d.Header, XML: d.XML, Start: pace.start(d.Stamp),
		})
		if err != nil {
			return refused, err
		}
		bar.show(reader.Consumed())
	}
}

// pace moves the times of stamps to the present.
type pace struct {
	speed float64 // 0 for no pauses
	// first is the first finish that a stamp gave, and began is when its document was sent.
	first, began time.Time
}

func (p *pace) scale(d time.Duration) time.Duration {
	return time.Duration(min(float64(d)/cmp.Or(p.speed, 1), math.MaxInt64/2))
}

// wait returns when a document with that finish is due.
func (p *pace) wait(ctx context.Context, finish time.Time) error {
	if p.speed == 0 || finish.IsZero() {
		return nil
	}
	if p.first.IsZero() {
		p.first, p.began = finish, time.Now()
	}
	select {
	case <-time.After(p.scale(finish.Sub(p.first)) - time.Since(p.began)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// start is the release time for a document that is sent now. A start with no finish is kept as it is.
func (p *pace) start(stamp corpus.Stamp) time.Time {
	switch {
	case stamp.Start.IsZero() || stamp.Finish.IsZero():
		return stamp.Start
	case stamp.Start.Before(stamp.Finish):
		return time.Now().Add(-p.scale(stamp.Finish.Sub(stamp.Start)))
	}
	return time.Time{}
}
