package server

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

// minPending lets NATS queue a full window of the log for the reader, and a largest message on top.
const minPending = 128 << 20

// embedded is the NATS server inside this process.
type embedded struct {
	nats    *natsserver.Server
	config  *natsserver.Options
	logger  *natsLogger
	account string
	// login lets this process in.
	login []nats.Option
	// hasCaughtUp is set once a node's replicas have been current.
	hasCaughtUp atomic.Bool
}

// newEmbedded configures NATS, and neither starts it nor listens.
func newEmbedded(options *Options) (*embedded, error) {
	config, err := natsConfig(options)
	if err != nil {
		return nil, err
	}
	if account := options.soleAccount; account != "" && account != natsserver.DEFAULT_GLOBAL_ACCOUNT {
		if err := config.ProcessConfigString(fmt.Sprintf("accounts { %q { jetstream: enabled } }", account)); err != nil {
			return nil, err
		}
	}
	e := &embedded{config: config, logger: &natsLogger{logger: options.Logger.With().Str("from", "nats").Logger()}}
	if err := e.admitSelf(options.Account); err != nil {
		return nil, err
	}
	if e.nats, err = natsserver.NewServer(config); err != nil {
		return nil, fmt.Errorf("configuring NATS: %w", err)
	}
	e.nats.SetLoggerV2(e.logger, false, false, false) // a trace would hold secrets
	return e, nil
}

func natsConfig(options *Options) (*natsserver.Options, error) {
	config := &natsserver.Options{}
	if options.NATSConfig != "" {
		var err error
		if config, err = readConfigFile(options.NATSConfig); err != nil {
			return nil, fmt.Errorf("--nats-config: %w", err)
		}
	}
	if len(config.TrustedOperators)+len(config.TrustedKeys) > 0 || config.Gateway.Port != 0 {
		return nil, errors.New("--nats-config: the embedded NATS takes no operator or gateway; run that NATS by itself, and use --connect")
	} else if config.Cluster.Port != 0 || len(config.Routes) > 0 {
		return nil, errors.New("--nats-config: give the addresses of a cluster with --cluster and --routes, or run that NATS by itself and use --connect")
	}
	if err := setAddress(config, options.Listen); err != nil {
		return nil, optionError{err}
	}
	config.NoSigs, config.NoLog, config.DontListen = true, true, true
	config.JetStream, config.StoreDir = true, options.DataDir
	config.JetStreamDomain = cmp.Or(config.JetStreamDomain, options.Site.Name)
	config.SyncAlways = config.SyncAlways || options.SyncAlways
	// NATS would reserve each stream's limit from the room that is free now. The keeper watches the disk instead.
	if config.JetStreamMaxStore <= 0 {
		config.JetStreamMaxStore = math.MaxInt64 / 2
	}
	config.MaxPayload = cmp.Or(config.MaxPayload, int32(largestBody(options.Limits)+payloadSlack))
	config.MaxPending = max(config.MaxPending, minPending)
	if options.Cluster != "" {
		if err := setCluster(config, options); err != nil {
			return nil, optionError{err}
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

// start runs NATS for this process alone, until listen is called.
func (e *embedded) start() error {
	e.nats.Start()
	if err := e.logger.failure(); err != nil {
		return fmt.Errorf("starting NATS: %w", err)
	}
	if !e.nats.ReadyForConnections(10 * time.Second) {
		return errors.New("NATS did not become ready")
	}
	return nil
}

// listen lets clients in, and returns their URL.
func (e *embedded) listen() (string, error) {
	if e.config.DontListen {
		e.nats.AcceptLoop(make(chan struct{}))
	}
	if err := e.logger.failure(); err != nil {
		return "", fmt.Errorf("%w; name another address with --listen", err)
	}
	return e.nats.ClientURL(), nil
}

// storageFailure says if NATS has given up on a stream, as it does for good after one failed write.
func (e *embedded) storageFailure() error {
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

func (e *embedded) stop() {
	e.nats.Shutdown()
	e.nats.WaitForShutdown()
}
