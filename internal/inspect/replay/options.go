package replay

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
)

// Options are the choices that change what a replay detects.
type Options struct {
	Limits core.Limits
	// Each makes a document of each element with this name.
	Each string
	// Framing is what stands around the documents, if anything.
	Framing corpus.Framing
	// Sort holds all occurrences on document time until the input ends.
	Sort bool
	// Until, if set, is where the arrival clock runs to after the input. Then Drain fires all timers.
	Until time.Time
	Drain bool
}

// AddFlags adds a flag for each option but the limits.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&o.Drain, "drain", false, "when the input ends, fire every timer that is still pending")
	flags.Var(timeFlag{&o.Until}, "until", "when the input ends, run the clock on to this time")
	flags.BoolVar(&o.Sort, "sort", false, "hold all occurrences on document time until the input ends, for a log that is out of order")
	flags.StringVar(&o.Each, "each", "", "make a document of each element called `NAME`, for one huge export")
	o.Framing.AddFlag(flags)
}

type timeFlag struct{ time *time.Time }

func (f timeFlag) Set(text string) (err error) {
	*f.time, err = corpus.ParseTime(text)
	return err
}

func (f timeFlag) String() string {
	if f.time.IsZero() {
		return ""
	}
	return formatTime(*f.time)
}

func (timeFlag) Type() string { return "TIME" }

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
