package server

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/engine"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/node/broker"
)

// The defaults of Options.
const (
	DefaultListen           = broker.DefaultListen
	DefaultInput            = "xml.>"
	DefaultRetention        = 7 * 24 * time.Hour
	DefaultMaxBytes         = 1 << 30
	DefaultMinFreeBytes     = 256 << 20
	DefaultGrace            = 3 * time.Second
	DefaultSnapshotInterval = 30 * time.Second
)

// DefaultMaxMemory is four fifths of what the container has, or else the machine. It is 0 where that is not known.
func DefaultMaxMemory() int64 {
	machine, _ := memlimit.FromSystem()
	if container, err := memlimit.FromCgroup(); err == nil && (container < machine || machine == 0) {
		machine = container
	}
	return int64(machine / 5 * 4)
}

// minMaxBytes leaves room in a stream for a few messages with their headers.
const minMaxBytes = 16 << 10

// ErrBadOptions matches the error for Options that are wrong in themselves.
var ErrBadOptions = broker.ErrBadOptions

// Options configure a server. Only DataDir or Connect is needed, and a field that is zero has its default.
type Options struct {
	// DataDir is the folder for everything that the server stores. With Connect it holds only a record of crashes.
	DataDir string
	// Listen is the embedded NATS's host and port, in place of those in NATSConfig. Port 0 picks a free one.
	Listen string
	// NATSConfig is a configuration file for the embedded NATS: users, accounts, TLS and the rest.
	NATSConfig string
	// Account is the NATS account to work in, if NATSConfig has several.
	Account string
	// SkipFlush acknowledges documents before they are on the disk, so that a loss of power can take the last two minutes.
	SkipFlush bool
	// Insecure allows listening beyond loopback with no authentication.
	Insecure bool

	// Connect is the URL of an existing NATS to run on, and ConnectOptions hold its credentials.
	Connect        string
	ConnectOptions []nats.Option

	// Cluster is the host and port at which the embedded NATS of other nodes reach this one, and Routes are theirs.
	Cluster string
	Routes  []string
	// Node names this server among the others. With Cluster it must not change, and the default is the host's name and that port.
	Node string
	// Replicas is how many nodes keep each stream. With Cluster the default is 3, or more if the streams have more.
	Replicas int
	// Partitions divides the work among as many nodes, and is fixed from the first time that it is given.
	// With Cluster, a node that has none waits for a system to join.
	Partitions int
	// Logs divides the documents by subject among as many streams, so that a node reads only those that concern it.
	// It is fixed when the system first gets several partitions, whose default it is.
	Logs int
	// GrowFrom is the data folder of a single server, which is copied when the system is created.
	GrowFrom string

	// HTTP is the host and port for the console, health checks and metrics. If it is empty there are none.
	HTTP string
	// HTTPToken, if set, must be sent as a bearer token for everything but the health checks.
	// Without one, only those are answered if NATS needs credentials.
	HTTPToken string
	// HTTPHosts are the names by which HTTP may be reached, besides localhost, its own and any IP address.
	HTTPHosts []string

	// Inputs are the subjects that take documents.
	Inputs []string
	// Subscriptions are put in force, as queries by name, before the server takes clients. Others that it has stay.
	Subscriptions map[string]string
	// Cold starts those of them that have changed empty. Otherwise a change that would lose matches in progress fails the start.
	Cold bool
	// Connectors is the path of a YAML file of sources, tables and sinks.
	Connectors string
	// Limits apply from this start on. They are written to the log, so a replay meets the same ones.
	Limits engine.Limits

	// Retention is how long documents and results are kept, and MaxBytes bounds the log. Neither drops input that recovery needs.
	Retention time.Duration
	MaxBytes  int64
	// SubjectRetention takes the place of Retention for the results and asides whose subjects match a filter.
	SubjectRetention map[string]time.Duration
	// MaxOutBytes bounds the stored results, of which the oldest that nobody waits for then go. The default is MaxBytes.
	MaxOutBytes int64
	// MinFreeBytes is the room on the disk that documents may not take.
	MinFreeBytes int64
	// MaxMemory bounds the process's memory: documents are refused well before it is reached. The default is DefaultMaxMemory().
	MaxMemory int64
	// SnapshotInterval is the time between snapshots while the log grows.
	SnapshotInterval time.Duration
	// Grace is how long after an outage deadlines wait for publishers to reconnect. A negative one is none.
	Grace time.Duration
	// ResetClock recovers from a wall clock that was far ahead: it keeps subscriptions and tables, and drops all matches in progress.
	ResetClock bool
	// AcceptLoss starts from what is left of the log if it has been trimmed and no snapshot can be used.
	AcceptLoss bool

	// Site makes the server one of a tree of sites, if it has a Name.
	Site SiteOptions

	// Version is reported by the API.
	Version string
	// Logger gets the server's log output. The zero value discards it.
	Logger zerolog.Logger
}

// complete checks the options and fills in the defaults.
func (o *Options) complete() error {
	if len(o.Inputs) == 0 {
		o.Inputs = []string{DefaultInput}
	}
	if err := checkRetention(o.SubjectRetention); err != nil {
		return err
	}
	o.Retention = cmp.Or(o.Retention, DefaultRetention)
	o.MaxBytes = cmp.Or(o.MaxBytes, DefaultMaxBytes)
	o.MaxOutBytes = cmp.Or(o.MaxOutBytes, o.MaxBytes)
	o.MinFreeBytes = cmp.Or(o.MinFreeBytes, DefaultMinFreeBytes)
	o.MaxMemory = cmp.Or(o.MaxMemory, DefaultMaxMemory())
	o.SnapshotInterval = cmp.Or(o.SnapshotInterval, DefaultSnapshotInterval)
	o.Grace = max(cmp.Or(o.Grace, DefaultGrace), 0)
	o.Limits = core.New(core.Config{Limits: o.Limits}).Limits()
	if err := cmp.Or(o.check(), o.completeCluster()); err != nil {
		return broker.BadOption("%w", err)
	}
	return nil
}

func (o *Options) check() error {
	switch {
	case o.Connect == "" && o.DataDir == "":
		return errors.New("a server needs a data folder, or an existing NATS to connect to")
	case o.Connect != "" && (o.Listen != "" || o.NATSConfig != "" || o.Account != ""):
		return errors.New("--listen, --nats-config and --account are for the embedded NATS, and do not go with --connect")
	case o.Connect != "" && o.SkipFlush:
		return errors.New("--sync is for the embedded NATS; with --connect, that server's sync_interval decides")
	case o.Retention < 0 || o.SnapshotInterval < 0 || o.MinFreeBytes < 0 || o.MaxMemory < 0:
		return errors.New("--retention, --snapshot-interval, --min-free and --max-memory cannot be negative")
	case min(o.MaxBytes, o.MaxOutBytes) < minMaxBytes:
		return fmt.Errorf("--max-bytes and --max-out-bytes must be at least %d", minMaxBytes)
	case o.Limits.SubjectBytes > wire.MaxSubjectBytes:
		return fmt.Errorf("--max-subject-size can be at most %d, which is what NATS carries", wire.MaxSubjectBytes)
	case largestBody(o.Limits) > maxBodyBytes:
		return fmt.Errorf("on a server, a document, result or query can be at most %d bytes", maxBodyBytes)
	}
	if err := o.checkSite(); err != nil {
		return err
	}
	return checkInputs(o.Inputs)
}

func checkInputs(inputs []string) error {
	for i, input := range inputs {
		if !natsserver.IsValidSubject(input) {
			return fmt.Errorf("--inputs: %q is not a NATS subject", input)
		}
		if first, _, _ := strings.Cut(input, "."); first == "*" || first == ">" || first+"." == wire.Root ||
			strings.HasPrefix(first, "$") || strings.HasPrefix(first, "_INBOX") {
			return fmt.Errorf("--inputs: %q would take in subjects of NATS or of the server itself; begin it with a word of your own", input)
		}
		if j := slices.IndexFunc(inputs[:i], func(other string) bool { return natsserver.SubjectsCollide(input, other) }); j >= 0 {
			return fmt.Errorf("--inputs: %q and %q overlap", inputs[j], input)
		}
	}
	return nil
}

const (
	// maxBodyBytes keeps a message inside what JetStream's file store can hold.
	maxBodyBytes = 30 << 20
	// payloadSlack is room for headers, and lets a document just over its limit in to be set aside with a cause.
	payloadSlack = 1 << 20
)

func largestBody(limits core.Limits) int {
	return max(limits.DocumentBytes, limits.ResultBytes, limits.QueryBytes)
}

func checkRetention(subjects map[string]time.Duration) error {
	for _, filter := range slices.Sorted(maps.Keys(subjects)) {
		switch {
		case !natsserver.IsValidSubject(filter) || subjects[filter] <= 0:
			return fmt.Errorf("--retention %s: want a subject, and a duration above 0", filter)
		case !strings.HasPrefix(filter, wire.OutPrefix) && !strings.HasPrefix(filter, wire.AsidePrefix):
			return fmt.Errorf("--retention %s: only subjects under %s> and %s> can differ, as recovery and replay need the log whole; "+
				"to keep some documents for longer, FORWARD them in a subscription and name its subject", filter, wire.OutPrefix, wire.AsidePrefix)
		}
	}
	return nil
}
