// Package serve is what users ask of a node: the API over NATS, and HTTP with the console, health checks and metrics.
package serve

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/connect"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/node"
)

// apiTimeout is below a client's usual patience, so that it hears why there is no answer.
const apiTimeout = 8 * time.Second

// maxErrorBytes bounds the header of a refusal.
const maxErrorBytes = 4 << 10

// Config has those of a server's options that are for the API and HTTP.
type Config struct {
	// Subscriptions are to be in force from the start. Cold lets those that have changed lose their state.
	Subscriptions []journal.Record
	Cold          bool
	Version       string
	Inputs        []string
	Limits        core.Limits
	Connectors    *connect.Supervisor
	// HTTP is an address, or empty.
	HTTP, HTTPToken string
	HTTPHosts       []string
	Insecure        bool
	Logger          zerolog.Logger
}

// API answers requests over NATS.
type API struct {
	// warming lets one warm start run at a time.
	warming sync.Mutex
	config  *Config
	life    context.Context
	conn    *nats.Conn
	node    *node.Node
	meter   *Meter
	// out has the results and asides.
	out stream.Stream
	// conversations counts the syncs that are between two messages.
	conversations atomic.Int32
	catalog       catalog
	// compiler has the limits on queries.
	compiler exmlql.Compiler
	// replyRoom is the size that a reply which can be cut aims for.
	replyRoom int
}

var errBusy = errors.New("the engine is busy, or behind the log")

// request is a call of the API. The name and the key come from the end of its subject.
type request struct {
	name, key string
	hasKey    bool
	body      []byte
}

// endpoint answers a request with a value for JSON.
type endpoint func(context.Context, request) (any, error)

var semanticVersion = regexp.MustCompile(`^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)`)

// StartAPI answers until the group shuts down.
func StartAPI(group *task.Group, config *Config, link *durable.Link, n *node.Node, meter *Meter) error {
	s := &API{config: config, life: group.Life, conn: link.Conn, node: n, meter: meter, replyRoom: link.ReplyRoom()}
	s.out = link.Stream(wire.OutStream)
	s.compiler.MaxBytes, s.compiler.MaxDepth = config.Limits.QueryBytes, config.Limits.QueryDepth
	if err := s.putConfigured(); err != nil {
		return err
	}
	if link.IsShared { // Some partitions may have no owner yet.
		group.Go("reading the counters", s.markCounters)
	} else if err := s.markCounters(s.life); err != nil {
		return err
	}
	version := semanticVersion.FindString(strings.TrimPrefix(s.config.Version, "v"))
	if version == "" {
		version = "0.0.0"
	}
	service, err := micro.AddService(s.conn, micro.Config{Name: "exmlqld", Version: version, Description: "Composite events in XML"})
	if err != nil {
		return fmt.Errorf("starting the API: %w", err)
	}
	group.Defer(func() { _ = service.Stop() }) // it fails only if the connection is gone
	for _, route := range []struct {
		subject, wildcard string
		answer            endpoint
	}{
		{wire.SubPut, ".>", s.putter(usualStart)},
		{wire.SubGet, ".>", s.getSubscription},
		{wire.SubDelete, ".>", s.deleteSubscription},
		{wire.SubPriority, ".>", s.setPriority},
		{wire.SubList, "", s.listSubscriptions},
		{wire.SubWarm, ".>", s.putter(warmStart)},
		{wire.SubCold, ".>", s.putter(coldStart)},
		{wire.SubExplain, ".>", s.explainSubscription},
		{wire.SubPending, ".>", s.listPending},
		{wire.SubBacktest, ".>", s.backtestSubscription},
		{wire.SubSync, "", s.sync},
		{wire.SubSync, ".*", s.sync},
		{wire.SubPause, ".>", s.pauser(journal.Pause)},
		{wire.SubResume, ".>", s.pauser(journal.Resume)},
		{wire.SubHistory, ".>", s.listVersions},
		{wire.SubRollback, ".>", s.rollBack},
		{wire.AsideList, "", s.listAsides},
		{wire.AsideGet, ".>", s.getAside},
		{wire.AsideRetry, ".>", s.retrier(false)},
		{wire.AsideForce, ".>", s.retrier(true)},
		{wire.LogExport, "", s.exportLog},
		{wire.TablePut, ".>", s.putEntry},
		{wire.TableLoad, ".>", s.loadTable},
		{wire.TableGet, ".>", s.getTableOrEntry},
		{wire.TableDelete, ".>", s.deleteTableOrEntry},
		{wire.TableList, "", s.listTables},
		{wire.CatalogList, "", s.listServices},
		{wire.CatalogGet, ".>", s.getService},
		{wire.CatalogPlan, ".>", s.planService},
		{wire.CatalogPut, ".>", s.declareService},
		{wire.CatalogLabel, ".>", s.labelService},
		{wire.CatalogDelete, ".>", s.deleteService},
		{wire.ConnectorList, "", s.listConnectors},
		{wire.SiteGet, "", s.getSite},
		{wire.SiteForget, ".>", s.forgetSite},
		{wire.Status, "", s.status},
	} {
		name := strings.ReplaceAll(strings.TrimPrefix(route.subject, wire.APIPrefix), ".", "-")
		handler := s.handler(route.subject, route.answer)
		if route.subject == wire.SubPut {
			handler = s.gatherPuts(group, handler)
		}
		err := service.AddEndpoint(name, handler, micro.WithEndpointSubject(route.subject+route.wildcard))
		if err != nil {
			return fmt.Errorf("starting the API: %w", err)
		}
	}
	return s.conn.Flush()
}

func (s *API) handler(subject string, answer endpoint) micro.HandlerFunc {
	return func(call micro.Request) {
		if !wire.IsClientReply(call.Reply(), s.config.Inputs) {
			return
		}
		reply, err := s.answer(s.upToDate(subject, answer), strings.TrimPrefix(call.Subject(), subject), call.Data())
		if err == nil {
			err = call.Respond(reply)
		}
		if err != nil {
			respondWithError(call, err)
		}
	}
}

// upToDate lets this node's answer include what another node has just put in force.
func (s *API) upToDate(subject string, answer endpoint) endpoint {
	if subject == wire.Status || subject == wire.ConnectorList {
		return answer
	}
	return func(ctx context.Context, r request) (any, error) {
		if err := s.node.CatchUp(ctx); err != nil {
			return nil, err
		}
		return answer(ctx, r)
	}
}

func (s *API) answer(answer endpoint, suffix string, body []byte) (reply []byte, err error) {
	defer func() {
		if failure := recover(); failure != nil {
			s.config.Logger.Error().Interface("panic", failure).Msg("a request to the API failed")
			err = node.Refuse(http.StatusInternalServerError, "internal error: %v", failure)
		}
	}()
	r := request{body: body}
	r.name, r.key, r.hasKey = strings.Cut(strings.TrimPrefix(suffix, "."), ".")
	if r.key, err = wire.UnescapeKey(r.key); err != nil {
		return nil, node.Refuse(http.StatusBadRequest, "%v", err)
	}
	ctx, cancel := context.WithTimeoutCause(s.life, apiTimeout, errBusy)
	defer cancel()
	value, err := answer(ctx, r)
	if err != nil {
		return nil, err
	}
	if reply = wire.JSON(value); int64(len(reply)) > s.conn.MaxPayload() {
		return nil, node.Refuse(http.StatusRequestEntityTooLarge, "the reply of %d bytes is over NATS's max_payload", len(reply))
	}
	return reply, nil
}

func respondWithError(call micro.Request, err error) {
	refusal, ok := errors.AsType[*apitype.Error](err)
	if !ok {
		refusal = &apitype.Error{Code: http.StatusServiceUnavailable, Message: err.Error()}
	}
	refusal.Message = words.Cut(refusal.Message, 8*maxErrorBytes)
	firstLine, _, _ := strings.Cut(refusal.Message, "\n")
	_ = call.Error(strconv.Itoa(refusal.Code), words.Cut(firstLine, maxErrorBytes), wire.JSON(refusal)) // the caller then times out
}

// command puts a record in force. missing is the message if it finds nothing to delete.
func (s *API) command(ctx context.Context, record journal.Record, missing error) (apitype.Change, error) {
	done, err := s.node.Log().Submit(ctx, record)
	return changeOf(record, done, err, missing)
}

func changeOf(record journal.Record, done node.Applied, err, missing error) (apitype.Change, error) {
	switch {
	case errors.Is(err, nats.ErrMaxPayload):
		err = node.Refuse(http.StatusRequestEntityTooLarge, "%d bytes are too near NATS's max_payload to be stored", len(record.Body))
	case done.Refusal != nil:
		err = node.Refuse(http.StatusBadRequest, "%v", done.Refusal)
	case done.Outcome == journal.NotFound:
		err = missing
	}
	return apitype.Change{Name: record.Name, Key: record.Key, Outcome: string(done.Outcome), Sequence: done.Sequence}, err
}

func (s *API) status(ctx context.Context, _ request) (any, error) {
	lack := s.node.Log().Lack()
	log, err := s.node.Log().State(ctx)
	status := apitype.Status{
		Version: s.config.Version, Inputs: s.config.Inputs, Full: lack != "", Lack: lack,
		Sequence: s.node.Handled(), Partitions: s.node.Partitions(ctx), Logs: s.node.Logs(),
	}
	status.Packing, status.PackBytes = s.node.Log().Packing()
	for _, p := range status.Partitions {
		status.Sequence = min(status.Sequence, p.Sequence)
	}
	status.Lag = log.Last - min(status.Sequence, log.Last)
	return status, err
}
