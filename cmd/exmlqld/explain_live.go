package main

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
)

// asksServer reports whether the argument is a subscription on a server, rather than a file or folder.
func asksServer(command *cobra.Command, args []string) bool {
	if command.Flags().Changed("since") || command.Flags().Changed("server") {
		return true
	}
	_, err := os.Stat(args[0])
	return len(args) == 1 && err != nil && exmlql.ValidName(args[0])
}

func (f *explainFlags) explainLive(command *cobra.Command, args []string) error {
	if len(args) > 1 || !exmlql.ValidName(args[0]) {
		return usageErrorf("--since and --server go with the name of one subscription, and no files")
	}
	var stray error
	command.Flags().Visit(func(flag *pflag.Flag) {
		if slices.Contains(f.offline, flag.Name) {
			stray = usageErrorf("--%s goes with files, and there is none called %s", flag.Name, args[0])
		}
	})
	if stray != nil {
		return stray
	}
	key, err := parseKeyFlags(f.keys)
	if err != nil {
		return err
	}
	if err := checkWhen("since", f.since); err != nil {
		return err
	}
	return f.remote.withClient(func(api *client.Client) error {
		x, err := decodeReply[explain.Explanation](api.Explain(command.Context(), args[0], client.ExplainOptions{Key: key, Since: f.since}))
		if err != nil {
			return err
		}
		return f.printLive(command, x)
	})
}

func (f *explainFlags) printLive(command *cobra.Command, x *explain.Explanation) error {
	out := f.printer(command)
	if f.format != formatDot {
		out.explanation(x)
	} else if x.Plan != nil {
		explain.WriteDot(out, []*explain.Plan{x.Plan})
	}
	if err := out.Flush(); err != nil || f.format == formatDot {
		return err
	}
	printServerWarnings(command, x.Warnings)
	if x.Spilled > 0 {
		command.PrintErrf("there was no room for %s before these; narrow it down with --key or --since\n", words.Count(x.Spilled, "input"))
	} else if len(x.Inputs) == 0 {
		command.PrintErrf("there is nothing to explain with --since %s\n", f.since)
	}
	return nil
}

// placedWarning starts a warning that labels itself, and goes on to quote a line of the query.
var placedWarning = regexp.MustCompile(`^[^\s:]+:\d+:\d+: warning: `)

func printServerWarnings(command *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		if placedWarning.MatchString(warning) {
			command.PrintErrln(warning)
		} else {
			command.PrintErrln("warning:", words.Printable(warning))
		}
	}
}

func parseKeyFlags(terms []string) (map[string]string, error) {
	key, err := explain.ParseKey(terms)
	if err != nil {
		return nil, usageErrorf("--key: %w", err)
	}
	values := map[string]string{}
	for _, binding := range key {
		if _, twice := values[binding.Name]; twice {
			return nil, usageErrorf("--key gives %s twice", binding.Name)
		}
		values[binding.Name] = binding.Value
	}
	return values, nil
}

const whenUsage = "`WHEN` is a duration before now, an RFC 3339 time, or start"

// checkWhen only checks a flag, as it is the server's clock that counts.
func checkWhen(flag, text string) error {
	if _, err := corpus.ParseWhen(text, time.Now()); err != nil && text != "" {
		return usageErrorf("--%s: %w", flag, err)
	}
	return nil
}

func decodeReply[Reply any](text json.RawMessage, err error) (*Reply, error) {
	if err != nil {
		return nil, err
	}
	reply := new(Reply)
	return reply, json.Unmarshal(text, reply)
}
