package serve

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/node"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// retrier returns the endpoint that gives an aside's document, or the mended one in the body, to those that have missed it.
func (s *API) retrier(force bool) endpoint {
	return func(ctx context.Context, r request) (any, error) {
		a, err := s.findAside(ctx, r)
		if err != nil {
			return nil, err
		}
		if a.Retried {
			return apitype.Change{Name: a.Subscription, Key: a.ID, Outcome: string(journal.Unchanged)}, nil
		}
		if err := s.checkMiss(a, len(r.body) > 0, force); err != nil {
			return nil, err
		}
		d, warnings, err := s.documentToRetry(ctx, a, r.body)
		if err != nil {
			return nil, err
		}
		target := cmp.Or(a.Subscription, wire.Header(d.Header).Get(wire.RetryFor))
		change, err := s.command(ctx, journal.RetryRecord(a.key, target, d), nil)
		change.Name, change.Key, change.Warnings = target, a.ID, warnings
		return change, err
	}
}

// checkMiss refuses a retry that would be wasted or, unless it is forced, one that could count something twice.
func (s *API) checkMiss(a *aside, isMended, force bool) error {
	var isPaused bool
	var versions []journal.Version
	s.node.Look(func(d *journal.Directory) {
		isPaused, versions = d.Tables().IsPaused(a.Subscription), d.Versions(a.Subscription)
	})
	isRebuilt := slices.ContainsFunc(versions, func(v journal.Version) bool { return v.IsWarm && v.Sequence > a.cause })

	howToForce := fmt.Sprintf(`give --force to "exmlqld aside retry %s", or use aside.force in the API`, a.ID)
	switch {
	case a.Subject == "" || a.Reason == string(core.Evicted):
		return node.Refuse(http.StatusBadRequest, "%s tells of no document that was missed, so there is nothing to retry", a.ID)
	case a.Subscription != "" && s.text(a.Subscription) == "":
		return noSubscription(a.Subscription)
	case isPaused:
		return node.Refuse(http.StatusConflict, "%s is paused, and would publish nothing for the document; resume it first", a.Subscription)
	case force:
	case a.Partial:
		return node.Refuse(http.StatusConflict, "%s may have used part of the document of %s, which would then count twice. Cut it down to what was missed, and %s",
			cmp.Or(a.Subscription, "some subscriptions"), a.ID, howToForce)
	case isRebuilt && !isMended:
		return node.Refuse(http.StatusConflict, "%s has been rebuilt from the log since %s, and may hold that document already. To retry it all the same, %s",
			a.Subscription, a.ID, howToForce)
	}
	return nil
}

// documentToRetry refuses one that would only be set aside again for its form, so that the one chance is not spent on it.
func (s *API) documentToRetry(ctx context.Context, a *aside, mended []byte) (d core.Document, warnings []string, err error) {
	d, isOfLog, err := s.documentOf(ctx, a)
	if err != nil {
		return d, nil, err
	}
	if a.isOfResult() {
		sender, _, _ := strings.Cut(strings.TrimPrefix(a.Subject, wire.OutPrefix), ".")
		d.Header = wire.Header{wire.Subscription: {sender}}
	} else if !isOfLog {
		warnings = append(warnings, "this server's log does not have the document, so it is retried without its headers")
	}
	hasBadStart := a.Subscription == "" && a.Reason == string(core.BadTime)
	isRecoded := len(mended) > 0 && utf8.Valid(mended) && !bytes.Contains(mended, []byte{0})
	maps.DeleteFunc(d.Header, func(name string, values []string) bool {
		hasCharset := strings.EqualFold(name, wire.ContentType) && len(values) > 0 && xmlscan.Charset(values[0]) != ""
		return hasBadStart && strings.EqualFold(name, wire.Start) || isRecoded && hasCharset
	})
	if len(mended) > 0 {
		d.XML = mended
	} else if len(d.XML) < a.Size {
		return d, nil, node.Refuse(http.StatusConflict, "only the start of the document of %s is still stored; give the whole as a mended one", a.ID)
	}
	return d, warnings, s.checkForm(d, a.ID)
}

func (s *API) checkForm(d core.Document, id string) (err error) {
	config := core.Config{OnAside: func(refusal core.Aside) {
		place := ""
		if refusal.Line > 0 {
			place = fmt.Sprintf("line %d, column %d: ", refusal.Line, refusal.Column)
		}
		err = node.Refuse(http.StatusBadRequest, "%s is not retried, as the document would be set aside again (%s): %s%s", id, refusal.Reason, place, refusal.Cause)
	}}
	s.node.Look(func(d *journal.Directory) { config.Limits = d.Tables().Limits() })
	d.Header = journal.WithoutRetry(d.Header)
	core.New(config).Publish(d)
	return err
}
