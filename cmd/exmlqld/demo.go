package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/examples"
	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/inspect/replay"
	"github.com/exmlql/exmlqld/server"
)

// sceneTimeout is far longer than an example takes.
const sceneTimeout = 30 * time.Second

var demoScenes = []struct{ folder, title string }{
	{"orders", "Orders and payments"},
	{"sensors", "Building sensors"},
	{"logons", "Windows logons"},
}

func newDemoCommand() *cobra.Command {
	var listen string
	command := &cobra.Command{
		Use:   "demo",
		Short: "Run the examples on a temporary server",
		Long: `Demo starts a real server in a temporary folder, adds the example subscriptions, publishes their
documents over NATS and prints the results. On a terminal the server then stays up until Ctrl-C,
with its web console.`,
		Args: needs("no arguments", 0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			// The folder must be removed even if the reader of a pipe leaves early.
			signal.Ignore(syscall.SIGPIPE)
			ctx, stop := untilInterrupted(command.Context())
			defer stop()
			if err := runDemo(ctx, command, listen); ctx.Err() == nil {
				return err
			}
			return nil
		},
	}
	command.Flags().StringVar(&listen, "listen", "127.0.0.1:0", "`HOST:PORT` for NATS clients; port 0 picks a free one")
	return command
}

func runDemo(ctx context.Context, command *cobra.Command, listen string) (err error) {
	folder, err := os.MkdirTemp("", "exmlqld-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	options := server.Options{DataDir: folder, Listen: listen, Version: buildVersion()}
	staysUp := isTerminal(command.InOrStdin()) && isTerminal(command.OutOrStdout())
	if staysUp {
		options.HTTP = "127.0.0.1:0"
	}
	running, err := server.Start(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, running.Stop()) }()
	command.PrintErrln("Started a server at", running.URL())

	// Not connectionFlags: credentials in the environment are meant for some other server.
	conn, err := nats.Connect(running.URL())
	if err != nil {
		return err
	}
	defer conn.Close()
	api, err := client.New(conn, client.Options{})
	if err != nil {
		return err
	}
	watcher, err := api.Watch(ctx, client.WatchOptions{Asides: true})
	if err != nil {
		return err
	}
	defer watcher.Close()
	for _, scene := range demoScenes {
		fmt.Fprintf(command.OutOrStdout(), "\n== %s (examples/%s)\n", scene.title, scene.folder)
		if err := playScene(ctx, command.OutOrStdout(), api, watcher, scene.folder); err != nil {
			return fmt.Errorf("the example %s: %w", scene.folder, err)
		}
	}
	if !staysUp {
		return nil
	}
	command.PrintErrf(`
The server stays up until Ctrl-C, and prints new results here. Its web console is at

  %s

In another terminal, try:

  export NATS_URL=%s
  exmlqld sub ls
  echo '<order id="7"><customer country="SE"/><total>2500</total></order>' | exmlqld publish -

`, running.HTTPURL(), running.URL())
	return printMessages(ctx, command, watcher, formatCorpus, 0)
}

// scene is one folder of examples.
type scene struct {
	subscriptions []*exmlql.Subscription
	input         []byte
}

func readScene(folder string) (s scene, err error) {
	files, _ := fs.Glob(examples.Files, path.Join(folder, "*"+queryExtension))
	for _, file := range files {
		text, err := examples.Files.ReadFile(file)
		if err != nil {
			return s, err
		}
		subscriptions, err := exmlql.Parse(file, text)
		if err != nil {
			return s, err
		}
		s.subscriptions = append(s.subscriptions, subscriptions...)
	}
	s.input, err = examples.Files.ReadFile(path.Join(folder, "input.xml"))
	return s, err
}

func playScene(ctx context.Context, out io.Writer, api *client.Client, watcher *client.Watcher, folder string) error {
	ctx, cancel := context.WithTimeout(ctx, sceneTimeout)
	defer cancel()
	s, err := readScene(folder)
	if err != nil {
		return err
	}
	// A replay tells how many results to wait for.
	totals, err := replay.Run(replay.Job{
		Subscriptions: s.subscriptions, Inputs: []corpus.Source{corpus.Bytes(folder, s.input)},
		Now: time.Now(), OnResult: func(core.Result) {}, Log: io.Discard,
	})
	if err != nil {
		return err
	}
	if err := s.send(ctx, api); err != nil {
		return err
	}
	fmt.Fprintf(out, "Added %s and published %s.\n", words.Count(len(s.subscriptions), "subscription"), words.Count(totals.Documents, "document"))
	results := map[string][]client.Message{}
	for range totals.Results {
		message, err := watcher.Next(ctx)
		if err != nil {
			return err
		} else if message.Aside != nil {
			return errors.New(describeAside(message))
		}
		results[message.Subscription] = append(results[message.Subscription], message)
	}
	s.print(out, results)
	return nil
}

func (s scene) send(ctx context.Context, api *client.Client) error {
	for _, subscription := range s.subscriptions {
		if _, err := api.PutSubscription(ctx, subscription.Name(), subscription.Text()); err != nil {
			return err
		}
	}
	documents, err := corpus.ReadAll("input.xml", s.input)
	if err != nil {
		return err
	}
	for _, d := range documents {
		if _, err := api.Publish(ctx, client.Document{Subject: d.Subject, XML: d.XML}); err != nil {
			return err
		}
	}
	return nil
}

func (s scene) print(out io.Writer, results map[string][]client.Message) {
	for _, subscription := range s.subscriptions {
		fmt.Fprintf(out, "\n%s\n\n", strings.TrimSpace(subscription.Text()))
		for _, result := range results[subscription.Name()] {
			fmt.Fprintf(out, "  → %s\n%s\n", result.Subject, indent(string(result.XML)))
		}
	}
}

func indent(text string) string { return "    " + strings.ReplaceAll(text, "\n", "\n    ") }
