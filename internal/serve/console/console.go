// Package console is the web console: the files of web/, and the JSON that their script asks for.
//
// Drafts run in an engine of their own. All that changes a server is in change.go.
package console

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/stream"
)

// Server is what the console needs of a server.
type Server interface {
	// Ask sends a request to a subject of the API, and returns the JSON of the reply. A refusal is a *apitype.Error.
	Ask(ctx context.Context, subject string, body []byte) ([]byte, error)
	// Stream returns one of the server's streams, or an error if it cannot be read now.
	Stream(name string) (Stream, error)
	// MayChange reports whether a request that may read may also deploy and retry.
	MayChange(*http.Request) bool
}

// Stream is the part of a stream.Stream that the console reads.
type Stream interface {
	State(ctx context.Context) (stream.State, error)
	Read(ctx context.Context, first, last uint64, visit func(wire.Message) error) (missing uint64, err error)
	ReadMatching(ctx context.Context, first, last uint64, filter string, visit func(wire.Message) error) error
	Get(ctx context.Context, sequence uint64) (wire.Message, error)
	Next(ctx context.Context, sequence uint64, filter string) (wire.Message, error)
}

const (
	filesPrefix = "/console/"
	apiPrefix   = "/api/"

	// A replay is what may have to go through the log.
	requestTimeout, replayTimeout = 10 * time.Second, 2 * time.Minute
	// maxRequestBytes leaves room for JSON's escapes in a draft of the largest size.
	maxRequestBytes = 6*(maxQueryBytes+maxCorpusBytes) + 1<<10

	// policy allows only our own files. With no trusted types, a browser refuses every way of turning text into markup.
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)

//go:embed web
var embedded embed.FS

// mediaTypes are ours to give, as the system's own table may be wrong, and browsers are strict about script.
var mediaTypes = map[string]string{
	"html": "text/html; charset=utf-8",
	"js":   "text/javascript; charset=utf-8",
	"css":  "text/css; charset=utf-8",
	"svg":  "image/svg+xml",
}

type console struct {
	server Server
	// turn is held during a run of the workbench, which so takes at most one core from the engine.
	turn chan struct{}
}

// Mount adds the console's routes.
func Mount(routes *http.ServeMux, server Server) {
	c := &console{server: server, turn: make(chan struct{}, 1)}
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, "index.html") })
	routes.HandleFunc("GET "+filesPrefix+"{file...}", func(w http.ResponseWriter, r *http.Request) { serveFile(w, r, r.PathValue("file")) })
	for path, answer := range map[string]endpoint{
		"status":                       c.status,
		"subscriptions":                c.subscriptions,
		"subscriptions/{name}":         c.subscription,
		"subscriptions/{name}/pending": c.pending,
		"catalog":                      c.catalog,
		"catalog/{name}":               c.service,
		"results":                      c.results,
		"results/{sequence}":           c.result,
		"asides/{name}/excerpt":        c.asideExcerpt,
		"asides/{name}/document":       c.asideDocument,
		"asides":                       c.asides,
		"documents":                    c.documents,
		"site":                         c.site,
		"connectors":                   c.connectors,
		"examples":                     listExamples,
	} {
		routes.Handle("GET "+apiPrefix+path, answer.within(requestTimeout))
	}
	routes.Handle("GET "+apiPrefix+"results/{sequence}/explanation", endpoint(c.resultExplanation).within(replayTimeout))
	routes.Handle("POST "+apiPrefix+"workbench", endpoint(c.workbench).within(requestTimeout))
	routes.Handle("POST "+apiPrefix+"shape", endpoint(shapeOf).within(requestTimeout))
	routes.Handle("POST "+apiPrefix+"deploy", c.changing(c.deploy).within(replayTimeout))
	routes.Handle("POST "+apiPrefix+"asides/{name}/retry", c.changing(c.retry).within(replayTimeout))
}

// IsFile reports whether a request is for one of the console's own files. They hold nothing
// of a server's, and a browser must load them before it can ask its user for the token.
func IsFile(r *http.Request) bool {
	return r.Method == http.MethodGet && (r.URL.Path == "/" || strings.HasPrefix(r.URL.Path, filesPrefix))
}

func setHeaders(w http.ResponseWriter, mediaType string) {
	h := w.Header()
	h.Set("Content-Type", mediaType)
	h.Set("Content-Security-Policy", policy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
}

func serveFile(w http.ResponseWriter, r *http.Request, name string) {
	content, err := fs.ReadFile(embedded, "web/"+name)
	mediaType := mediaTypes[name[strings.LastIndexByte(name, '.')+1:]]
	if err != nil || mediaType == "" {
		http.NotFound(w, r)
		return
	}
	setHeaders(w, mediaType)
	_, _ = w.Write(content) // it fails only if the browser has left
}

// endpoint answers a request with a value for JSON.
type endpoint func(*http.Request) (any, error)

func (answer endpoint) within(timeout time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()
		answer.serve(w, r.WithContext(ctx))
	}
}

func (answer endpoint) serve(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxRequestBytes)
	value, err := answer(r)
	setHeaders(w, "application/json")
	if err != nil {
		refusal, ok := errors.AsType[*apitype.Error](err)
		if !ok {
			refusal = &apitype.Error{Code: http.StatusServiceUnavailable, Message: err.Error()}
		}
		w.WriteHeader(refusal.Code)
		value = refusal
	}
	_ = json.NewEncoder(w).Encode(value) // it fails only if the browser has left
}

func refuse(code int, format string, args ...any) error {
	return &apitype.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// ask calls the server's API with a request in JSON, unless that is nil.
func ask[Reply any](ctx context.Context, server Server, subject string, request any) (reply Reply, err error) {
	var body []byte
	if request != nil {
		if body, err = json.Marshal(request); err != nil {
			return reply, err
		}
	}
	if body, err = server.Ask(ctx, subject, body); err == nil {
		err = json.Unmarshal(body, &reply)
	}
	return reply, err
}
