package main

import (
	"io"
	"os"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"
)

// logFlags shape a server's log output.
type logFlags struct{ level, format string }

func (f *logFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.level, "log-level", "info", "least `LEVEL` to log: debug, info, warn or error")
	flags.StringVar(&f.format, "log-format", "text", "`FORMAT` of the log output: text or json")
}

func (f *logFlags) logger(w io.Writer) (zerolog.Logger, error) {
	level, err := zerolog.ParseLevel(f.level)
	if err != nil || level < zerolog.DebugLevel || level > zerolog.ErrorLevel {
		return zerolog.Nop(), usageErrorf("--log-level is debug, info, warn or error, not %q", f.level)
	}
	switch f.format {
	case "json":
	case "text":
		colour := isTerminal(w) && os.Getenv("NO_COLOR") == ""
		w = zerolog.ConsoleWriter{Out: unguarded(w), NoColor: !colour, TimeFormat: time.DateTime, FormatPrepare: escapeFields}
	default:
		return zerolog.Nop(), usageErrorf("--log-format is text or json, not %q", f.format)
	}
	return zerolog.New(zerolog.SyncWriter(w)).Level(level).With().Timestamp().Logger(), nil
}

// escapeFields keeps a user's text in the log output from steering a terminal, which may also show it later from a file.
func escapeFields(fields map[string]any) error {
	for name, value := range fields {
		if text, isText := value.(string); isText {
			fields[name] = forTerminal(text)
		}
	}
	return nil
}
