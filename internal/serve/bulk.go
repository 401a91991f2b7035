package serve

import (
	"context"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/core/warm"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/node"
)

// A client that loads many subscriptions sends each sub.put ahead of the answers. Those that have gathered share one write
// and one flush of the log. Each keeps its own subject, and so NATS's permission for its name, and its own answer.

// mostPuts is how many may gather. A site has more to do for each, so it takes fewer within one request's time.
const mostPuts, mostSitePuts = 1024, 256

// A waitingCall is answered after its handler has returned, which the micro service's own requests do not allow.
type waitingCall struct {
	micro.Request
	conn  *nats.Conn
	reply string
}

func (c waitingCall) Respond(reply []byte, _ ...micro.RespondOpt) error {
	return c.conn.Publish(c.reply, reply)
}

func (c waitingCall) Error(code, description string, reply []byte, _ ...micro.RespondOpt) error {
	header := nats.Header{micro.ErrorHeader: {description}, micro.ErrorCodeHeader: {code}}
	return c.conn.PublishMsg(&nats.Msg{Subject: c.reply, Header: header, Data: reply})
}

// gatherPuts returns the handler of sub.put. It leaves to alone the requests that take more than a record.
func (s *API) gatherPuts(group *task.Group, alone micro.HandlerFunc) micro.HandlerFunc {
	calls := make(chan waitingCall, mostPuts)
	group.Go("putting subscriptions in force", func(ctx context.Context) error {
		for {
			first, err := task.Receive(ctx, calls)
			if err != nil {
				return nil //nolint:nilerr // The server is stopping.
			}
			gathered := []waitingCall{first}
			for range len(calls) {
				gathered = append(gathered, <-calls)
			}
			for len(gathered) > 0 {
				taken := s.putTogether(gathered)
				if taken == 0 {
					alone(gathered[0])
				}
				gathered = gathered[max(taken, 1):]
			}
		}
	})
	return func(call micro.Request) {
		if wire.IsClientReply(call.Reply(), s.config.Inputs) {
			_ = task.Send(s.life, calls, waitingCall{call, s.conn, call.Reply()}) // It fails only when the server is stopping.
		}
	}
}

// putTogether answers the first calls, for as long as they are right and no state has to be built again. It returns their number.
func (s *API) putTogether(calls []waitingCall) int {
	if len(calls) == 1 {
		return 0
	}
	ctx, cancel := context.WithTimeoutCause(s.life, apiTimeout, errBusy)
	defer cancel()
	if err := s.node.CatchUp(ctx); err != nil {
		for _, call := range calls {
			respondWithError(call, err)
		}
		return len(calls)
	}
	if s.node.Site() != nil {
		calls = calls[:min(len(calls), mostSitePuts)]
	}
	records, compiled := s.plainPuts(calls)
	if len(records) == 0 {
		return 0
	}
	outcomes, failure := s.node.Log().SubmitAll(ctx, records)
	server := s.surroundings(compiled...)
	for i, outcome := range outcomes {
		change, err := changeOf(records[i], outcome, nil, nil)
		change.Key = ""
		if outcome.Sequence == 0 {
			err = failure
		}
		for _, warning := range append(compiled[i].Warnings(), server.Warnings(compiled[i])...) {
			change.Warnings = append(change.Warnings, warning.Error())
		}
		if err == nil {
			err = calls[i].Respond(wire.JSON(change))
		}
		if err != nil {
			respondWithError(calls[i], err)
		}
	}
	return len(outcomes)
}

func (s *API) plainPuts(calls []waitingCall) (records []journal.Record, all []*exmlql.Subscription) {
	defer func() { _ = recover() }() // The call is then taken alone, which reports it.
	taken, room := map[string]bool{}, s.node.Log().MostRecordBytes()
	for _, call := range calls {
		name := strings.TrimPrefix(call.Subject(), wire.SubPut+".")
		compiled, err := s.compiler.ParseOne(name, string(call.Data()))
		if err != nil || taken[name] {
			break
		}
		record := journal.Record{Kind: journal.PutSubscription, Name: name, Body: []byte(compiled.Text()), Compiled: compiled}
		room -= node.RecordBytes(record)
		if room < 0 {
			break
		}
		if old := s.text(name); old != "" && old != compiled.Text() && !s.makeEdit(&record, old) {
			break
		}
		records, all, taken[name] = append(records, record), append(all, compiled), true
	}
	return records, all
}

// makeEdit lets a record replace a text, if the state carries over or neither version has any.
func (s *API) makeEdit(record *journal.Record, text string) bool {
	old, err := s.compiler.ParseOne(record.Name, text)
	if err != nil || s.elsewhere(record.Name) != "" {
		return false
	}
	if core.CarriesOver(old, record.Compiled) {
		record.Key = journal.KeepsState
		return true
	}
	return warm.ReachOf(old) == warm.Reach{} && warm.ReachOf(record.Compiled) == warm.Reach{}
}
