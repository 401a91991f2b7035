package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/journal"
)

// apiTimeout is below a client's usual patience, so that it hears why there is no answer.
const apiTimeout = 8 * time.Second

var errBusy = errors.New("the engine is busy, or behind the log")

// request is a call of the API. The name and the key come from the end of its subject.
type request struct {
	name, key string
	hasKey    bool
	body      []byte
	// tables, if set, has the tables to read in place of the processor.
	tables *owner
}

// endpoint answers a request with a value for JSON.
type endpoint func(context.Context, request) (any, error)

func refuse(code int, format string, args ...any) error {
	return &client.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

var semanticVersion = regexp.MustCompile(`^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)`)

func (s *Server) serveAPI() error {
	version := semanticVersion.FindString(strings.TrimPrefix(s.options.Version, "v"))
	if version == "" {
		version = "0.0.0"
	}
	service, err := micro.AddService(s.link.conn, micro.Config{Name: "exmlqld", Version: version, Description: "Composite events in XML"})
	if err != nil {
		return fmt.Errorf("starting the API: %w", err)
	}
	s.atShutdown(func() { _ = service.Stop() }) // it fails only if the connection is gone
	for _, route := range []struct {
		subject, wildcard string
		answer            endpoint
	}{
		{wire.SubPut, ".>", s.putSubscription},
		{wire.SubGet, ".>", s.getSubscription},
		{wire.SubDelete, ".>", s.deleteSubscription},
		{wire.SubPriority, ".>", s.setPriority},
		{wire.SubList, "", s.listSubscriptions},
		{wire.SubWarm, ".>", s.warmSubscription},
		{wire.SubExplain, ".>", s.explainSubscription},
		{wire.SubPending, ".>", s.listPending},
		{wire.SubBacktest, ".>", s.backtestSubscription},
		{wire.LogExport, "", s.exportLog},
		{wire.TablePut, ".>", s.putEntry},
		{wire.TableGet, ".>", s.withStateTables(wire.TableGet)},
		{wire.TableDelete, ".>", s.deleteTableOrEntry},
		{wire.TableList, "", s.withStateTables(wire.TableList)},
		{wire.CatalogList, "", s.listServices},
		{wire.CatalogGet, ".>", s.getService},
		{wire.CatalogPlan, ".>", s.planService},
		{wire.CatalogPut, ".>", s.declareService},
		{wire.CatalogLabel, ".>", s.labelService},
		{wire.CatalogDelete, ".>", s.deleteService},
		{wire.SiteGet, "", s.getSite},
		{wire.SiteForget, ".>", s.forgetSite},
		{wire.Status, "", s.status},
	} {
		name := strings.ReplaceAll(strings.TrimPrefix(route.subject, wire.APIPrefix), ".", "-")
		err := service.AddEndpoint(name, s.handler(route.subject, route.answer), micro.WithEndpointSubject(route.subject+route.wildcard))
		if err != nil {
			return fmt.Errorf("starting the API: %w", err)
		}
	}
	return s.link.conn.Flush()
}

func (s *Server) handler(subject string, answer endpoint) micro.HandlerFunc {
	return func(call micro.Request) {
		if !s.isClientReply(call.Reply()) {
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

// isClientReply tells a client's own request from a message that NATS was made to send here, such as an
// acknowledgement, and from one that would have the server publish on its own subjects or into the log.
func (s *Server) isClientReply(reply string) bool {
	if slices.ContainsFunc(s.options.Inputs, func(input string) bool { return wire.Matches(input, reply) }) {
		return false
	}
	return reply != "" && !strings.HasPrefix(reply, "$") && (!strings.HasPrefix(reply, wire.Root) || strings.HasPrefix(reply, wire.InboxPrefix+"."))
}

func (s *Server) answer(answer endpoint, suffix string, body []byte) (reply []byte, err error) {
	defer func() {
		if failure := recover(); failure != nil {
			s.logger.Error().Interface("panic", failure).Msg("a request to the API failed")
			err = refuse(http.StatusInternalServerError, "internal error: %v", failure)
		}
	}()
	r := request{body: body}
	r.name, r.key, r.hasKey = strings.Cut(strings.TrimPrefix(suffix, "."), ".")
	if r.key, err = wire.UnescapeKey(r.key); err != nil {
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
	ctx, cancel := context.WithTimeoutCause(s.life, apiTimeout, errBusy)
	defer cancel()
	value, err := answer(ctx, r)
	if err != nil {
		return nil, err
	}
	if reply = encodeJSON(value); int64(len(reply)) > s.link.conn.MaxPayload() {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the reply of %d bytes is over NATS's max_payload", len(reply))
	}
	return reply, nil
}

// encodeJSON leaves < and > as they are, for those who read replies with the nats command.
func encodeJSON(value any) []byte {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // replies are plain data
	}
	return []byte(strings.TrimSuffix(text.String(), "\n"))
}

func respondWithError(call micro.Request, err error) {
	refusal, ok := errors.AsType[*client.Error](err)
	if !ok {
		refusal = &client.Error{Code: http.StatusServiceUnavailable, Message: err.Error()}
	}
	refusal.Message = cut(refusal.Message, 8*maxCauseBytes)
	firstLine, _, _ := strings.Cut(refusal.Message, "\n")
	_ = call.Error(strconv.Itoa(refusal.Code), cut(firstLine, maxCauseBytes), encodeJSON(refusal)) // the caller then times out
}

// command puts a record in force. missing is the message if it finds nothing to delete.
func (s *Server) command(ctx context.Context, record journal.Record, missing error) (client.Change, error) {
	done, err := s.log.submit(ctx, record)
	switch {
	case errors.Is(err, nats.ErrMaxPayload):
		err = refuse(http.StatusRequestEntityTooLarge, "%d bytes are too near NATS's max_payload to be stored", len(record.Body))
	case done.refusal != nil:
		err = refuse(http.StatusBadRequest, "%v", done.refusal)
	case done.outcome == journal.NotFound:
		err = missing
	}
	return client.Change{Name: record.Name, Key: record.Key, Outcome: string(done.outcome), Sequence: done.Sequence}, err
}

func (s *Server) status(ctx context.Context, _ request) (any, error) {
	lag, err := s.lag(ctx)
	status := client.Status{
		Version: s.options.Version, Inputs: s.options.Inputs,
		Sequence: s.handled(), Lag: lag, Full: s.log.isFull(),
	}
	s.addPartitions(ctx, &status)
	return status, err
}

// lag counts the log entries that the engine has yet to handle.
func (s *Server) lag(ctx context.Context) (uint64, error) {
	state, err := s.log.State(ctx)
	return state.Last - min(s.handled(), state.Last), err
}

// handled returns the last entry that the processor and all the lanes of this node have had.
func (s *Server) handled() uint64 { return min(s.processor.sequence.Load(), s.node.totals().sequence) }
