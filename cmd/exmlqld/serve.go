package main

import (
	"cmp"
	"errors"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/exmlql/exmlqld/server"
)

const (
	defaultHTTP    = "127.0.0.1:4280"
	defaultDataDir = "exmlqld-data"
)

type serveFlags struct {
	options server.Options
	storage storageFlags
	logging logFlags
	sync    string
}

func newServeCommand() *cobra.Command {
	var f serveFlags
	command := &cobra.Command{
		Use:   "serve [QUERIES...]",
		Short: "Run the server",
		Long: `Run the server, on an embedded NATS or with --connect on an existing one.

QUERIES are files or folders of subscriptions to put in force at the start. One that is
unchanged keeps its matches in progress, and others that the server has stay.

Every flag has a variable: EXMLQLD_MAX_BYTES for --max-bytes, and so on.`,
		Example: `  exmlqld serve examples/
  exmlqld serve --data /var/lib/exmlqld --nats-config nats.conf --listen 0.0.0.0:4222`,
		RunE: f.run,
	}
	f.add(command.Flags())
	return command
}

func (f *serveFlags) add(flags *pflag.FlagSet) {
	o := &f.options
	o.MaxBytes, o.MinFreeBytes = server.DefaultMaxBytes, server.DefaultMinFreeBytes
	flags.SortFlags = false
	flags.StringVar(&o.Listen, "listen", "", "`HOST:PORT` for NATS clients (default that of --nats-config, or "+server.DefaultListen+")")
	flags.StringVar(&o.HTTP, "http", defaultHTTP, "`HOST:PORT` for the console, health checks and metrics, or off")
	flags.StringVar(&o.HTTPToken, "http-token", "", "bearer `TOKEN` that all of HTTP needs, but for the health checks")
	flags.StringSliceVar(&o.HTTPHosts, "http-hosts", nil, "`NAMES` by which HTTP is reached, with commas, besides localhost and IP addresses")
	flags.BoolVar(&o.Insecure, "insecure", false, "allow listening beyond loopback with no authentication")
	flags.StringSliceVar(&o.Inputs, "inputs", []string{server.DefaultInput}, "`SUBJECTS` that take documents, with commas")
	flags.StringVar(&o.Connectors, "connectors", "", "YAML `FILE` of sources, tables and sinks to run")
	flags.StringVar(&f.sync, "sync", "always", "`WHEN` to flush to the disk: always before a document is acknowledged, or at an interval")
	o.Retention = server.DefaultRetention
	flags.Var(retentionFlag{o}, "retention", "how long documents and results are kept; add SUBJECT=DURATION for results that differ")
	flags.Var(positiveSize{&o.MaxBytes}, "max-bytes", "most bytes in the log")
	flags.Var(positiveSize{&o.MaxOutBytes}, "max-out-bytes", "most bytes of stored results (default --max-bytes)")
	flags.Var(positiveSize{&o.MinFreeBytes}, "min-free", "room on the disk that documents may not take")
	flags.Var(positiveSize{&o.MaxMemory}, "max-memory", "most memory for the process (default: four fifths of the container's or the machine's)")
	flags.DurationVar(&o.SnapshotInterval, "snapshot-interval", server.DefaultSnapshotInterval, "time between snapshots")
	flags.DurationVar(&o.Grace, "grace", server.DefaultGrace, "how long deadlines wait after an outage, for clients to reconnect")
	flags.BoolVar(&o.Cold, "cold", false, "start those of QUERIES that have changed empty, even if that loses matches in progress")
	flags.BoolVar(&o.ResetClock, "reset-clock", false, "if the log's time is ahead of the clock, go back to it and drop all matches in progress")
	flags.BoolVar(&o.AcceptLoss, "accept-loss", false, "start from what is left of the log if no snapshot can be used")
	addClusterFlags(flags, o)
	addSiteFlags(flags, &o.Site)
	f.logging.add(flags)
	f.storage.add(flags, o)
	addLimitFlags(flags, &o.Limits)
}

func (f *serveFlags) run(command *cobra.Command, args []string) error {
	if err := f.complete(command, args); err != nil {
		return err
	}
	if most := cmp.Or(f.options.MaxMemory, server.DefaultMaxMemory()); most > 0 { // The garbage collector then works harder near it.
		debug.SetMemoryLimit(min(most/5*4, debug.SetMemoryLimit(-1)))
	}
	ctx, stop := untilInterrupted(command.Context())
	defer stop()
	running, err := server.Start(ctx, f.options)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return markBadOptions(err)
	}
	logger := f.options.Logger
	logger.Info().Str("nats", running.URL()).Str("http", running.HTTPURL()).Strs("inputs", f.options.Inputs).
		Str("data", f.options.DataDir).Str("version", f.options.Version).Msg("ready")
	select {
	case <-running.Done():
	case <-ctx.Done():
		logger.Info().Msg("stopping")
	}
	return running.Stop()
}

// complete turns the variables, the flags and the query files into options.
func (f *serveFlags) complete(command *cobra.Command, queries []string) (err error) {
	if err := readVariables(command.Flags()); err != nil {
		return err
	}
	o := &f.options
	switch {
	case f.sync != "interval" && f.sync != "always":
		return usageErrorf("--sync is interval or always, not %q", f.sync)
	case o.Retention <= 0 || o.SnapshotInterval <= 0 || o.Grace < 0:
		return usageErrorf("--retention and --snapshot-interval must be positive, and --grace cannot be negative")
	}
	o.SkipFlush, o.Version = f.sync == "interval", buildVersion()
	if o.Grace == 0 {
		o.Grace = -1 // to the server, zero is the default
	}
	if err := completeSiteFlags(command.Flags(), &o.Site); err != nil {
		return err
	}
	if o.HTTP == "off" {
		o.HTTP = ""
	}
	if o.Logger, err = f.logging.logger(command.ErrOrStderr()); err != nil {
		return err
	}
	if err := f.storage.complete(o); err != nil || len(queries) == 0 {
		return err
	}
	subscriptions, err := compileQueries(command, queries, o.Limits)
	if err != nil {
		return err
	}
	printWarnings(command, subscriptions)
	o.Subscriptions = map[string]string{}
	for _, subscription := range subscriptions {
		o.Subscriptions[subscription.Name()] = subscription.Text()
	}
	return nil
}

// readVariables gives each flag that was left out the value of its EXMLQLD_ variable.
func readVariables(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "EXMLQLD_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(variable); value != "" && !flag.Changed && err == nil {
			if cause := flag.Value.Set(value); cause != nil {
				err = usageErrorf("%s: %v", variable, cause)
			}
		}
	})
	return err
}

func markBadOptions(err error) error {
	if errors.Is(err, server.ErrBadOptions) {
		return usageError{err}
	}
	return err
}

// storageFlags say where a server's streams are.
type storageFlags struct{ credentials *connectionFlags }

func (f *storageFlags) add(flags *pflag.FlagSet, o *server.Options) {
	flags.StringVar(&o.DataDir, "data", defaultDataDir, "`DIR` for everything that the server stores")
	flags.StringVar(&o.NATSConfig, "nats-config", "", "configuration `FILE` for the embedded NATS: users, TLS and the rest")
	flags.StringVar(&o.Account, "account", "", "NATS account to work in, by `NAME`, if --nats-config has several")
	flags.StringVar(&o.Connect, "connect", "", "`URL` of an existing NATS to run on; the credentials flags below are for it")
	f.credentials = addCredentialFlags(flags)
}

func (f *storageFlags) complete(o *server.Options) (err error) {
	if o.Connect != "" {
		o.ConnectOptions, err = f.credentials.options()
	} else if *f.credentials != (connectionFlags{timeout: defaultTimeout}) {
		// Someone who sets a password here believes that clients will need it.
		err = usageErrorf("the credentials flags are for --connect; to make clients log in, give the embedded NATS users with --nats-config")
	}
	return err
}

// positiveSize is a size that cannot be set to zero, which the server would take for its default.
type positiveSize struct{ bytes *int64 }

func (s positiveSize) Set(text string) error {
	err := (*byteSize)(s.bytes).Set(text)
	if err == nil && *s.bytes == 0 {
		err = errors.New("want a size of 1 byte or more")
	}
	return err
}

func (s positiveSize) String() string { return (*byteSize)(s.bytes).String() }
func (positiveSize) Type() string     { return "SIZE" }
