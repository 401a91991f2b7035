package serve

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/connect/result"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/node"
)

const (
	mostWatchers = 256
	// keepAlive is how often a quiet stream gets a comment, so that proxies keep it open.
	keepAlive = 15 * time.Second
	// watchPatience is how long a watcher may take nothing. It can come back, and loses nothing.
	watchPatience = time.Minute
	watchBatch    = 256
)

// watchOverHTTP answers GET /watch/<name> with server-sent events.
func (s *Web) watchOverHTTP(w http.ResponseWriter, r *http.Request) {
	defer s.watchers.Add(-1)
	isTooMany := s.watchers.Add(1) > mostWatchers
	events, err := s.openWatch(r, isTooMany)
	if err != nil {
		refusal, ok := errors.AsType[*apitype.Error](err)
		if !ok {
			refusal = &apitype.Error{Code: http.StatusServiceUnavailable, Message: err.Error()}
			w.Header().Set("Retry-After", "1")
		}
		http.Error(w, refusal.Message, refusal.Code)
		return
	}
	defer events.reader.Close()
	defer context.AfterFunc(r.Context(), events.reader.Close)()
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	for control := http.NewResponseController(w); err == nil && r.Method != http.MethodHead; {
		_ = control.SetWriteDeadline(time.Now().Add(watchPatience)) // without it there is only no deadline
		_, err = events.text.WriteTo(w)
		err = cmp.Or(err, control.Flush())
		if err == nil {
			err = events.await(r.Context())
		}
	}
}

// An eventStream has the text that is yet to be sent to a watcher.
type eventStream struct {
	reader  *result.Reader
	encoder result.Encoder
	text    bytes.Buffer
}

func (s *Web) openWatch(r *http.Request, isTooMany bool) (*eventStream, error) {
	name, from := r.PathValue("name"), r.FormValue("from")
	e := &eventStream{encoder: result.Encoder{Format: result.Format(cmp.Or(r.FormValue("format"), string(result.JSON)))}}
	switch format := e.encoder.Format; {
	case format != result.JSON && format != result.XML:
		return nil, node.Refuse(http.StatusBadRequest, "format is json or xml")
	case from != "" && from != "start":
		return nil, node.Refuse(http.StatusBadRequest, "from is start, or left out for new results")
	case !s.isReady():
		return nil, errNotReady
	case isTooMany:
		return nil, fmt.Errorf("the server has %d watchers already", mostWatchers)
	}
	ctx, cancel := context.WithTimeout(r.Context(), apiTimeout)
	defer cancel()
	if err := s.checkWatched(ctx, name); err != nil {
		return nil, err
	}
	first, err := e.begin(ctx, stream.Stream{Conn: s.conn, Name: wire.OutStream}, cmp.Or(r.Header.Get("Last-Event-ID"), r.FormValue("after")), from == "start")
	if err == nil {
		e.reader, err = result.Read(ctx, s.conn, first, result.Filters(cmp.Or(name, ">")))
	}
	return e, err
}

// checkWatched takes the empty name for all subscriptions.
func (s *Web) checkWatched(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	if err := cmp.Or(checkName(name), s.node.CatchUp(ctx)); err != nil {
		return err
	}
	var exists bool
	s.node.Look(func(d *journal.Directory) { _, exists = d.Text(name) })
	if !exists {
		return noSubscription(name)
	}
	return nil
}

// begin returns the first sequence to read. It gives a new watcher an id at once, so that one who is cut off before any result misses none.
func (e *eventStream) begin(ctx context.Context, out stream.Stream, lastID string, isFromStart bool) (uint64, error) {
	e.text.WriteString("retry: 1000\n\n")
	if lastID == "" && isFromStart {
		return 1, nil
	} else if lastID == "" {
		end, err := out.End(ctx)
		fmt.Fprintf(&e.text, "id: %s\n\n", eventID(end))
		return end.Sequence + 1, err
	}
	after, ok := parseEventID(lastID)
	if !ok {
		return 0, node.Refuse(http.StatusBadRequest, "%.80q is not the id of an event from this server", lastID)
	}
	first, err := result.Resume(ctx, out, after)
	if err != nil {
		return 0, err
	}
	state, err := out.State(ctx)
	if state.First > first {
		e.text.WriteString("event: gap\ndata: results since that event may have passed their retention\n\n")
	}
	return first, err
}

func eventID(at wire.Position) string {
	if at.Time.IsZero() {
		return fmt.Sprintf("%d-0", at.Sequence)
	}
	return fmt.Sprintf("%d-%d", at.Sequence, at.Time.UnixNano())
}

func parseEventID(id string) (at wire.Position, ok bool) {
	first, second, _ := strings.Cut(id, "-")
	sequence, badSequence := strconv.ParseUint(first, 10, 63)
	nanoseconds, badTime := strconv.ParseInt(second, 10, 64)
	at.Sequence = sequence
	if nanoseconds != 0 {
		at.Time = time.Unix(0, nanoseconds)
	}
	return at, badSequence == nil && badTime == nil
}

// await adds the next results to the text, or a comment if none comes.
func (e *eventStream) await(life context.Context) error {
	ctx, cancel := context.WithTimeout(life, keepAlive)
	defer cancel()
	batch, err := e.reader.Next(ctx, watchBatch)
	if errors.Is(err, context.DeadlineExceeded) {
		e.text.WriteString(":\n\n")
		return nil
	}
	for _, r := range batch {
		data, err := e.encoder.Encode(r)
		if err != nil {
			e.text.WriteString("event: unreadable\n")
			data = []byte(r.ID() + ": " + err.Error())
		}
		fmt.Fprintf(&e.text, "id: %s\ndata: %s\n\n", eventID(r.Position), dataLines.Replace(string(data)))
	}
	return err
}

// dataLines keeps a document's own lines from being taken for fields. XML reads each of these as a line feed too.
var dataLines = strings.NewReplacer("\r\n", "\ndata: ", "\r", "\ndata: ", "\n", "\ndata: ")
