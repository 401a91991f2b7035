package serve

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/node"
)

// uploadTimeout bounds how long a document may take to arrive over HTTP.
const uploadTimeout = time.Minute

// publishOverHTTP answers POST /publish/<subject> once the document is stored.
func (s *Web) publishOverHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	receipt, err := s.storeUpload(w, r)
	var reply any = receipt
	if err != nil {
		refusal, ok := errors.AsType[*apitype.Error](err)
		if !ok {
			refusal = &apitype.Error{Code: http.StatusServiceUnavailable, Message: err.Error()}
			w.Header().Set("Retry-After", "1")
		}
		w.WriteHeader(refusal.Code)
		reply = refusal
	}
	_, _ = w.Write(append(wire.JSON(reply), '\n')) // a sender that is gone has to try again
}

func (s *Web) storeUpload(w http.ResponseWriter, r *http.Request) (receipt client.Receipt, err error) {
	document := client.Document{Subject: r.PathValue("subject"), Header: map[string][]string{}}
	if err := cmp.Or(s.checkInputSubject(document.Subject), checkUploadHeaders(r.Header)); err != nil {
		return receipt, err
	}
	if !s.isReady() {
		return receipt, errNotReady
	}
	for _, name := range passedHeaders {
		if value := r.Header.Get(name); value != "" {
			document.Header[name] = []string{value}
		}
	}
	if document.XML, err = s.readUpload(w, r); err != nil {
		return receipt, err
	}
	api, err := client.New(s.conn, client.Options{Timeout: apiTimeout})
	if err != nil {
		return receipt, err
	}
	receipt, err = api.Store(r.Context(), document)
	if errors.Is(err, nats.ErrMaxPayload) {
		err = node.Refuse(http.StatusRequestEntityTooLarge, "%v", err)
	} else if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.Code == http.StatusBadRequest { // It would be refused again.
		err = node.Refuse(http.StatusBadRequest, "%v", err)
	}
	return receipt, err
}

// checkInputSubject matters because the server's own connection may publish on any subject.
func (s *Web) checkInputSubject(subject string) error {
	if err := corpus.CheckSubject(subject); err != nil {
		return node.Refuse(http.StatusBadRequest, "%v", err)
	}
	if len(subject) > wire.MaxSubjectBytes || words.Printable(subject) != subject {
		return node.Refuse(http.StatusBadRequest, "a subject has at most %d bytes, and no control characters", wire.MaxSubjectBytes)
	}
	if !slices.ContainsFunc(s.config.Inputs, func(input string) bool { return wire.Matches(input, subject) }) {
		return node.Refuse(http.StatusNotFound, "%.80q takes no documents; the inputs are %s", subject, strings.Join(s.config.Inputs, ", "))
	}
	return nil
}

// passedHeaders go on with a document. NATS stores 64 KiB of headers, of which it needs some itself.
var passedHeaders = []string{wire.ContentType, wire.Start, nats.MsgIdHdr}

const mostHeaderBytes = 60 << 10

func checkUploadHeaders(header http.Header) error {
	size := 0
	for _, name := range passedHeaders {
		size += len(header.Get(name))
	}
	if size > mostHeaderBytes {
		return node.Refuse(http.StatusRequestHeaderFieldsTooLarge, "the headers %s have %d bytes, and may have %d", strings.Join(passedHeaders, ", "), size, mostHeaderBytes)
	}
	if encoding := header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return node.Refuse(http.StatusUnsupportedMediaType, "send the document as it is, with no Content-Encoding")
	}
	if start := header.Get(wire.Start); start != "" {
		if _, err := journal.ParseStart(start); err != nil {
			return node.Refuse(http.StatusBadRequest, "%v", err)
		}
	}
	return nil
}

func (s *Web) readUpload(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(uploadTimeout)) // without it there is only no deadline
	limit := s.config.Limits.DocumentBytes
	xml, err := io.ReadAll(http.MaxBytesReader(w, r.Body, int64(limit)))
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return nil, node.Refuse(http.StatusRequestEntityTooLarge, "the document size limit of %d bytes is passed", limit)
	case err != nil:
		return nil, node.Refuse(http.StatusBadRequest, "reading the document: %v", err)
	case len(xml) == 0:
		return nil, node.Refuse(http.StatusBadRequest, "the body is empty; send one XML document")
	}
	return xml, nil
}
