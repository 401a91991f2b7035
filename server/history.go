package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
	"github.com/exmlql/exmlqld/internal/inspect/history"
)

var errLongReplay = fmt.Errorf("reading the log took over %v; ask for a shorter stretch", wire.ReplayTimeout)

// history is the one way in which explanations, backtests, exports and warm starts read the log and the engine.
func (s *Server) history() history.History {
	return history.History{Log: s.log.Stream, IsFatal: s.crashes.isFatal, Look: func(ctx context.Context, look func(*core.Engine)) error {
		_, err := inspect(ctx, s.processor, func(e *core.Engine) struct{} {
			look(e)
			return struct{}{}
		})
		return err
	}}
}

// replayContext takes the place of a request's own, which is too short for a replay.
func (s *Server) replayContext() (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(s.life, wire.ReplayTimeout, errLongReplay)
}

// replyRoom is the size that a reply which can be cut aims for.
func (s *Server) replyRoom() int { return min(int(s.link.conn.MaxPayload())/4*3, 8<<20) }

// asRefusal gives the errors of a question about the subscription name their codes.
func asRefusal(err error, name string) error {
	switch {
	case errors.Is(err, explain.ErrNoSubscription):
		return noSubscription(name)
	case errors.As(err, new(history.Mistake)):
		return refuse(http.StatusBadRequest, "%v", err)
	}
	return err
}

// decodeOptions reads a body that is empty, or JSON like example.
func (r request) decodeOptions(into any, example string) error {
	if len(bytes.TrimSpace(r.body)) == 0 {
		return nil
	}
	return r.decode(into, example)
}

// parseWhen reads the field of a request that gives a point in the log.
func parseWhen(field, text string, now time.Time) (time.Time, error) {
	t, err := corpus.ParseWhen(text, now)
	if err != nil {
		return t, refuse(http.StatusBadRequest, "%s: %v", field, err)
	}
	return t, nil
}

// parseStretch reads the ends of a stretch. It ends no later than now, as the rest is not known.
func (s *Server) parseStretch(ctx context.Context, since, until string) (stretch history.Stretch, err error) {
	now, err := s.history().Now(ctx)
	if err != nil {
		return stretch, err
	}
	if stretch.Since, err = parseWhen("since", since, now); err != nil {
		return stretch, err
	}
	if stretch.Until, err = parseWhen("until", cmp.Or(until, "0s"), now); err != nil {
		return stretch, err
	}
	if stretch.Until.After(now) {
		stretch.Until = now
	}
	if stretch.Until.IsZero() || stretch.Until.Before(stretch.Since) {
		return stretch, refuse(http.StatusBadRequest, "the stretch ends, at %s, before it begins", stretch.Until.UTC().Format(time.RFC3339))
	}
	return stretch, nil
}

// encodeCursor makes the "next" of a page, which holds all that the server needs to go on.
func encodeCursor(place any) string { return base64.RawURLEncoding.EncodeToString(encodeJSON(place)) }

func decodeCursor(cursor string, place any) error {
	if text, err := base64.RawURLEncoding.DecodeString(cursor); err != nil || json.Unmarshal(text, place) != nil {
		return refuse(http.StatusBadRequest, `"after" must be the "next" of an earlier reply`)
	}
	return nil
}
