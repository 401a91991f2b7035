package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// feed is a page of results or asides, newest first.
type feed struct {
	Messages []message `json:"messages"`
	// Last is the after of the request for newer ones. HasOlder says that there are more than these.
	Last     uint64 `json:"last"`
	HasOlder bool   `json:"hasOlder"`
	// Origin is when the oldest of all was stored. It tells apart the data of two servers, whose sequences may be the same.
	Origin time.Time `json:"origin"`
	// Names are the subscriptions that a part of a name has found, of NameCount in all.
	Names     []string `json:"names,omitempty"`
	NameCount int      `json:"nameCount"`
}

// mostNames bounds the subscriptions whose results are searched together. Those with the most results are taken.
const mostNames = 25

// message is a result, an aside or a document. XML is cut to maxShownBytes, and Size is its whole length.
type message struct {
	Sequence uint64            `json:"sequence"`
	Time     time.Time         `json:"time"`
	Subject  string            `json:"subject"`
	Header   map[string]string `json:"header"`
	XML      string            `json:"xml"`
	Size     int               `json:"size"`
	Cut      bool              `json:"cut"`
	Retried  bool              `json:"retried,omitempty"`
}

// results takes the name of a subscription, or else a part of the names of some.
func (c *console) results(r *http.Request) (any, error) {
	text := strings.TrimSpace(r.FormValue("subscription"))
	if text == "" {
		return c.feed(r, selection{filters: []string{wire.OutPrefix + ">"}})
	}
	names, count, err := c.namesLike(r.Context(), text)
	if err != nil {
		return nil, err
	}
	var wanted selection
	for _, name := range names {
		wanted.filters = append(wanted.filters, wire.OutPrefix+name, wire.OutPrefix+name+".>")
	}
	if count == 0 && exmlql.ValidName(text) { // One that was removed may have left results.
		wanted.filters = []string{wire.OutPrefix + text, wire.OutPrefix + text + ".>"}
	}
	reply, err := c.feed(r, wanted)
	reply.Names, reply.NameCount = names, count
	return reply, err
}

func (c *console) namesLike(ctx context.Context, text string) (names []string, count int, err error) {
	if exmlql.ValidName(text) {
		_, err := c.server.Ask(ctx, wire.SubGet+"."+text, nil)
		if !errors.Is(err, apitype.ErrNotFound) {
			return []string{text}, 1, err
		}
	}
	page, err := ask[apitype.SubscriptionPage](ctx, c.server, wire.SubList, apitype.SubscriptionQuery{Search: text, Sort: "results", Limit: mostNames})
	for _, s := range page.Subscriptions {
		names = append(names, s.Name)
	}
	slices.Sort(names)
	return names, page.Total, err
}

func (c *console) asides(r *http.Request) (any, error) {
	reason := r.FormValue("reason")
	if err := checkName(reason); err != nil && reason != "" {
		return nil, err
	}
	reply, err := c.feed(r, selection{filters: []string{wire.AsidePrefix + cmp.Or(reason, ">")}, subscription: strings.TrimSpace(r.FormValue("subscription"))})
	if err != nil {
		return nil, err
	}
	return reply, c.markRetried(r.Context(), reply.Messages)
}

// markRetried asks about each aside, as the stream does not say what became of it.
func (c *console) markRetried(ctx context.Context, asides []message) error {
	for i, m := range asides {
		if m.Header[wire.Subject] == "" { // It has no document.
			continue
		}
		aside, err := ask[apitype.StoredAside](ctx, c.server, wire.AsideGet+".a"+strconv.FormatUint(m.Sequence, 10), nil)
		if err != nil && !errors.Is(err, apitype.ErrNotFound) {
			return err
		}
		asides[i].Retried = aside.Retried
	}
	return nil
}

func (c *console) feed(r *http.Request, wanted selection) (feed, error) {
	var badAfter, badBefore error
	wanted.after, badAfter = strconv.ParseUint(cmp.Or(r.FormValue("after"), "0"), 10, 64)
	wanted.before, badBefore = strconv.ParseUint(cmp.Or(r.FormValue("before"), "0"), 10, 64)
	if badAfter != nil || badBefore != nil {
		return feed{}, refuse(http.StatusBadRequest, "after and before must be sequence numbers")
	}
	found, state, err := c.newest(r.Context(), wanted)
	reply := feed{Messages: []message{}, Last: state.Last, Origin: state.FirstTime, HasOlder: len(found) > pageSize}
	for _, m := range found[:min(len(found), pageSize)] {
		// Without an identity it is not the server's, but a stray acknowledgement.
		if _, ok := wire.ParseIdentity(m.Header.Get(nats.MsgIdHdr)); ok {
			reply.Messages = append(reply.Messages, m.describe())
		}
	}
	return reply, err
}

func (m stored) describe() message {
	header := map[string]string{}
	for name := range m.Header {
		header[name] = m.Header.Get(name)
	}
	size, _ := strconv.Atoi(header[wire.Size]) // it is there only if the server has cut the body
	size = max(size, m.size)
	text := asScanned(m.Data, xmlscan.Charset(m.Header.Get(wire.ContentType)))
	return message{Sequence: m.Sequence, Time: m.Time, Subject: m.Subject, Header: header, XML: text, Size: size, Cut: size > len(m.Data)}
}

func (m stored) text() (string, error) {
	text, err := xmlscan.ToUTF8(m.Data, xmlscan.Charset(m.Header.Get(wire.ContentType)))
	return string(text), err
}
