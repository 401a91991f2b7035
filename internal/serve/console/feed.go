package console

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// feed is the latest results or asides, newest first.
type feed struct {
	Messages []message `json:"messages"`
	// Last is the after of the next request.
	Last uint64 `json:"last"`
}

// message is a result or an aside. XML is cut to maxShownBytes, and Size is its whole length.
type message struct {
	Time    time.Time         `json:"time"`
	Subject string            `json:"subject"`
	Header  map[string]string `json:"header"`
	XML     string            `json:"xml"`
	Size    int               `json:"size"`
	Cut     bool              `json:"cut"`
}

func (c *console) results(r *http.Request) (any, error) {
	name := r.FormValue("subscription")
	if name == "" {
		return c.feed(r, wire.OutPrefix+">")
	} else if err := checkName(name); err != nil {
		return nil, err
	}
	return c.feed(r, wire.OutPrefix+name, wire.OutPrefix+name+".>")
}

func (c *console) asides(r *http.Request) (any, error) {
	reason := r.FormValue("reason")
	if reason == "" {
		return c.feed(r, wire.AsidePrefix+">")
	} else if err := checkName(reason); err != nil {
		return nil, err
	}
	return c.feed(r, wire.AsidePrefix+reason)
}

func (c *console) feed(r *http.Request, filters ...string) (feed, error) {
	after, err := strconv.ParseUint(cmp.Or(r.FormValue("after"), "0"), 10, 64)
	if err != nil {
		return feed{}, refuse(http.StatusBadRequest, "after must be a sequence number")
	}
	found, last, err := c.newest(r.Context(), wire.OutStream, after, filters...)
	reply := feed{Messages: []message{}, Last: last}
	for _, m := range found {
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
	text, err := m.text()
	if err != nil {
		text = strings.ToValidUTF8(string(m.Data), "\uFFFD")
	}
	return message{Time: m.Time, Subject: m.Subject, Header: header, XML: text, Size: size, Cut: size > len(m.Data)}
}

func (m stored) text() (string, error) {
	text, err := xmlscan.ToUTF8(m.Data, xmlscan.Charset(m.Header.Get(wire.ContentType)))
	return string(text), err
}
