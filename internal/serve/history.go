package serve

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
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
	"github.com/exmlql/exmlqld/internal/node"
	"github.com/exmlql/exmlqld/internal/node/history"
)

var errLongReplay = fmt.Errorf("reading the log took over %v; ask for a shorter stretch", wire.ReplayTimeout)

// replayContext takes the place of a request's own, which is too short for a replay.
func (s *API) replayContext() (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(s.life, wire.ReplayTimeout, errLongReplay)
}

// asRefusal gives the errors of a question about the subscription name their codes.
func asRefusal(err error, name string) error {
	switch {
	case errors.Is(err, explain.ErrNoSubscription):
		return noSubscription(name)
	case errors.As(err, new(history.Mistake)):
		return node.Refuse(http.StatusBadRequest, "%v", err)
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
		return t, node.Refuse(http.StatusBadRequest, "%s: %v", field, err)
	}
	return t, nil
}

// parseStretch reads the ends of a stretch. It ends no later than now, as the rest is not known.
func (s *API) parseStretch(ctx context.Context, since, until string) (stretch history.Stretch, err error) {
	now, err := s.node.History().Now(ctx)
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
		return stretch, node.Refuse(http.StatusBadRequest, "the stretch ends, at %s, before it begins", stretch.Until.UTC().Format(time.RFC3339))
	}
	return stretch, nil
}

// encodeCursor makes the "next" of a page, which holds all that the server needs to go on.
func encodeCursor(place any) string { return base64.RawURLEncoding.EncodeToString(wire.JSON(place)) }

func decodeCursor(cursor string, place any) error {
	if text, err := base64.RawURLEncoding.DecodeString(cursor); err != nil || json.Unmarshal(text, place) != nil {
		return node.Refuse(http.StatusBadRequest, `"after" must be the "next" of an earlier reply`)
	}
	return nil
}
