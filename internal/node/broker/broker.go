// Package broker runs the NATS server inside this process, on a data folder.
package broker

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/task"
)

// minPending lets NATS queue a full window of the log for the reader, and a largest message on top.
const minPending = 128 << 20

// DefaultListen is where clients connect unless something else is set.
const DefaultListen = "127.0.0.1:4222"

// ErrBadOptions matches the error for options that are wrong in themselves.
var ErrBadOptions = errors.New("bad options")

type optionError struct{ error }

func (optionError) Is(target error) bool { return target == ErrBadOptions }

// BadOption returns an error that matches ErrBadOptions.
func BadOption(format string, args ...any) error { return optionError{fmt.Errorf(format, args...)} }

// Config has those of a server's options that are for NATS.
type Config struct {
	DataDir, Listen, NATSConfig, Account string
	SkipsFlush, Insecure                 bool
	// Cluster is empty for a single server.
	Node, Cluster  string
	Routes, Inputs []string
	// Domain is the default for that of JetStream, and MaxPayload for max_payload.
	Domain     string
	MaxPayload int
	// SoleAccount, if set, is the only account of a NATS that has no configuration and no clients.
	SoleAccount string
	Logger      zerolog.Logger
}

// Broker is the NATS server inside this process.
type Broker struct {
	nats             *natsserver.Server
	config           *natsserver.Options
	logger           *natsLogger
	account, dataDir string
	flusher          *Flusher
	// login lets this process in.
	login []nats.Option
	// hasCaughtUp is set once a node's replicas have been current.
	hasCaughtUp atomic.Bool
}

// Start runs NATS for this process alone, until Listen is called. It stops when the group shuts down.
func Start(group *task.Group, options *Config) (*Broker, error) {
	e, err := configure(options)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(checkFolderRole(options), e.checkAccount()); err != nil {
		return nil, err
	}
	group.Defer(e.stop)
	if err := e.start(); err != nil {
		return nil, err
	}
	if options.Cluster != "" {
		group.Go("waiting for the replicas", e.awaitReplicas)
	}
	return e, nil
}

// Login returns what connects this process to NATS, through a pipe that wrap, if set, is put around.
func (e *Broker) Login(wrap func(net.Conn) net.Conn) []nats.Option {
	return append(slices.Clone(e.login), nats.InProcessServer(pipes{e.nats, wrap}))
}

type pipes struct {
	to   *natsserver.Server
	wrap func(net.Conn) net.Conn
}

func (p pipes) InProcessConn() (net.Conn, error) {
	pipe, err := p.to.InProcessConn()
	if err == nil && p.wrap != nil {
		pipe = p.wrap(pipe)
	}
	return pipe, err
}

// DataDir is the folder that NATS stores in.
func (e *Broker) DataDir() string { return e.dataDir }

// configure sets up NATS, and neither starts it nor listens.
func configure(options *Config) (*Broker, error) {
	config, err := natsConfig(options)
	if err != nil {
		return nil, err
	}
	if account := options.SoleAccount; account != "" && account != natsserver.DEFAULT_GLOBAL_ACCOUNT {
		if err := config.ProcessConfigString(fmt.Sprintf("accounts { %q { jetstream: enabled } }", account)); err != nil {
			return nil, err
		}
	}
	e := &Broker{config: config, dataDir: options.DataDir, logger: &natsLogger{logger: options.Logger.With().Str("from", "nats").Logger()}}
	if err := e.admitSelf(options.Account); err != nil {
		return nil, err
	}
	if !config.SyncAlways && !options.SkipsFlush {
		e.flusher = newFlusher(options.DataDir, e.account)
	}
	if e.nats, err = natsserver.NewServer(config); err != nil {
		return nil, fmt.Errorf("configuring NATS: %w", err)
	}
	e.nats.SetLoggerV2(e.logger, false, false, false) // a trace would hold secrets
	if !options.Insecure {
		err = checkExposure(config)
	}
	return e, err
}

func natsConfig(options *Config) (*natsserver.Options, error) {
	config := &natsserver.Options{}
	if options.NATSConfig != "" {
		var err error
		if config, err = ReadConfigFile(options.NATSConfig); err != nil {
			return nil, fmt.Errorf("--nats-config: %w", err)
		}
	}
	if len(config.TrustedOperators)+len(config.TrustedKeys) > 0 || config.Gateway.Port != 0 {
		return nil, errors.New("--nats-config: the embedded NATS takes no operator or gateway; run that NATS by itself, and use --connect")
	} else if config.Cluster.Port != 0 || len(config.Routes) > 0 {
		return nil, errors.New("--nats-config: give the addresses of a cluster with --cluster and --routes, or run that NATS by itself and use --connect")
	}
	if err := setAddress(config, options.Listen); err != nil {
		return nil, BadOption("%w", err)
	}
	config.NoSigs, config.NoLog, config.DontListen = true, true, true
	config.JetStream, config.StoreDir = true, options.DataDir
	config.JetStreamDomain = cmp.Or(config.JetStreamDomain, options.Domain)
	config.SyncAlways = config.SyncAlways || options.Cluster != "" && !options.SkipsFlush
	// NATS would reserve each stream's limit from the room that is free now. The keeper watches the disk instead.
	if config.JetStreamMaxStore <= 0 {
		config.JetStreamMaxStore = math.MaxInt64 / 2
	}
	config.MaxPayload = cmp.Or(config.MaxPayload, int32(options.MaxPayload))
	config.MaxPending = max(config.MaxPending, minPending)
	if options.Cluster != "" {
		if err := setCluster(config, options); err != nil {
			return nil, BadOption("%w", err)
		}
	}
	return config, nil
}

func setAddress(config *natsserver.Options, listen string) error {
	if listen == "" {
		config.Host = cmp.Or(config.Host, "127.0.0.1")
		return nil
	}
	host, digits, err := net.SplitHostPort(listen)
	port, badPort := strconv.ParseUint(digits, 10, 16)
	if err != nil || badPort != nil {
		return fmt.Errorf("--listen %q: want a host and a port, such as %s", listen, DefaultListen)
	}
	config.Host, config.Port = cmp.Or(host, natsserver.DEFAULT_HOST), cmp.Or(int(port), natsserver.RANDOM_PORT)
	return nil
}

func (e *Broker) start() error {
	e.nats.Start()
	if err := e.logger.failure(); err != nil {
		return fmt.Errorf("starting NATS: %w", err)
	}
	if !e.nats.ReadyForConnections(10 * time.Second) {
		return errors.New("NATS did not become ready")
	}
	return nil
}

// Listen lets clients in, and returns their URL.
func (e *Broker) Listen() (string, error) {
	if e.config.DontListen {
		e.nats.AcceptLoop(make(chan struct{}))
	}
	if err := e.logger.failure(); err != nil {
		return "", fmt.Errorf("%w; name another address with --listen", err)
	}
	return e.nats.ClientURL(), nil
}

// StorageFailure says if NATS has given up on a stream, as it does for good after one failed write.
func (e *Broker) StorageFailure() error {
	for _, name := range []string{wire.LogStream, wire.OutStream, wire.StateStream, wire.SiteStream} {
		for _, fault := range e.nats.Healthz(&natsserver.HealthzOptions{Account: e.account, Stream: name, Details: true}).Errors {
			// The other faults pass: NATS calls itself not ready whenever it is a millisecond late.
			if fault.Type == natsserver.HealthzErrorJetStream && e.config.Cluster.Port == 0 || strings.Contains(fault.Error, "write error") {
				return fmt.Errorf("the data folder cannot be written to; mend that, and start the server again: %s", fault.Error)
			}
		}
	}
	return nil
}

func (e *Broker) stop() {
	e.nats.Shutdown()
	e.nats.WaitForShutdown()
}
