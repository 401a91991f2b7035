package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/connect"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

const (
	mostResponseBytes = 256 << 20
	mostRedirects     = 10
	// After a failure the pause begins at no more than firstRetry. It doubles up to lastRetry, or to a longer time between polls.
	firstRetry, lastRetry = 10 * time.Second, 5 * time.Minute
	longestRetryAfter     = 24 * time.Hour
)

// The keys of a poller's cursor, beside those of entries. The validators count only for the same request.
const requestKey, etagKey, modifiedKey = "request", "etag", "modified"

var errTooLarge = fmt.Errorf("the response is over %d MB", mostResponseBytes>>20)

var webPage = regexp.MustCompile(`(?i)^[^<]*(<[?!][^>]*>\s*)*<html[\s>]`)

type poller struct {
	url           *url.URL
	subject, each string
	every         time.Duration
	headers       map[string]string
	client        *http.Client
}

func newPoller(s *connect.Settings) connect.Connector {
	p := &poller{url: s.URL("poll", "https", "http"), subject: readSubject(s), every: s.Duration("every", time.Minute), each: readEach(s)}
	p.headers = s.Headers("headers")
	if s.Has("user") || s.Has("password") {
		s.Require("user", "password")
		p.url.User = url.UserPassword(s.String("user"), s.Secret("password"))
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, TLSClientConfig: s.TLS(), IdleConnTimeout: time.Minute}
	p.client = &http.Client{Transport: transport, Timeout: s.Duration("timeout", time.Minute), CheckRedirect: p.checkRedirect}
	return p
}

// checkRedirect gives the operator's headers only to the host that they were meant for.
func (p *poller) checkRedirect(next *http.Request, via []*http.Request) error {
	switch {
	case len(via) >= mostRedirects:
		return errors.New("there are too many redirects")
	case p.url.Scheme == "https" && next.URL.Scheme != "https":
		return errors.New("it redirects from https to http")
	case next.URL.Hostname() != p.url.Hostname() || next.URL.Port() != p.url.Port():
		for name := range p.headers {
			next.Header.Del(name)
		}
		next.Header.Del("Referer")
	}
	return nil
}

// A feed is a poller while it runs.
type feed struct {
	*poller
	batch    *batch
	splitter *splitter
	// lastBody is the hash of the last response that was taken, for a server that has no validators.
	lastBody uint64
}

// A response has no body if nothing has changed.
type response struct {
	header http.Header
	body   []byte
}

func (p *poller) Run(ctx context.Context, env *connect.Env) error {
	defer p.client.CloseIdleConnections()
	b, err := openBatch(ctx, env)
	if err != nil {
		return err
	}
	f := &feed{poller: p, batch: b, splitter: newSplitter(b, p.subject, corpus.Options{Each: p.each})}
	if request := hexadecimal(xxhash.Sum64String(p.url.String() + " " + p.each)); b.get(requestKey) != request {
		b.set(requestKey, request)
		b.set(etagKey, "")
		b.set(modifiedKey, "")
	}
	var retry time.Duration
	for ctx.Err() == nil {
		next := time.Now().Add(p.every)
		r, err := f.fetch(ctx)
		var entries []entry
		if err == nil {
			entries, err = f.parse(r)
		}
		switch {
		case ctx.Err() != nil:
		case err != nil:
			env.Trouble(err)
			retry = min(max(2*retry, min(p.every, firstRetry)), max(p.every, lastRetry))
			next = time.Now().Add(max(retry, retryAfter(r.header)))
		default:
			if err := f.store(ctx, r, entries); err != nil {
				return err
			}
			retry = 0
			env.Progress("polled at "+time.Now().UTC().Format(time.RFC3339), 0)
		}
		task.Sleep(ctx, time.Until(next))
	}
	return nil
}

func retryAfter(header http.Header) time.Duration {
	if seconds, err := strconv.ParseUint(header.Get("Retry-After"), 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, longestRetryAfter)
	}
	at, _ := http.ParseTime(header.Get("Retry-After"))
	return min(time.Until(at), longestRetryAfter)
}

func (f *feed) fetch(ctx context.Context) (r response, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.url.String(), http.NoBody)
	if err != nil {
		return r, err
	}
	request.Header.Set("User-Agent", "exmlqld")
	request.Header.Set("Accept", "application/xml, text/xml, application/atom+xml, application/rss+xml, */*;q=0.5")
	for name, value := range f.headers {
		request.Header.Set(name, value)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	for name, key := range map[string]string{"If-None-Match": etagKey, "If-Modified-Since": modifiedKey} {
		if value := f.batch.get(key); value != "" {
			request.Header.Set(name, value)
		}
	}
	answer, err := f.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok { // It would quote a URL, which after a redirect may hold another token.
		return r, fmt.Errorf("%s: %w", f.url.Host, failure.Err)
	} else if err != nil {
		return r, err
	}
	defer answer.Body.Close()
	r.header = answer.Header
	switch answer.StatusCode {
	case http.StatusNotModified, http.StatusNoContent:
		return r, nil
	case http.StatusOK, http.StatusNonAuthoritativeInfo:
	default:
		return r, fmt.Errorf("%s answers %d %s", f.url.Host, answer.StatusCode, http.StatusText(answer.StatusCode))
	}
	if r.body, err = io.ReadAll(io.LimitReader(answer.Body, mostResponseBytes+1)); err != nil {
		return r, fmt.Errorf("reading the response: %w", err)
	} else if len(r.body) > mostResponseBytes {
		return r, errTooLarge
	}
	return r, nil
}

// parse returns nil if there is nothing to look at. It fails for a response with faults and no entry, such as a page to log in.
func (f *feed) parse(r response) (entries []entry, err error) {
	if r.body == nil || xxhash.Sum64(r.body) == f.lastBody {
		return nil, nil
	}
	header := wire.Header{}
	if charset := xmlscan.Charset(r.header.Get(wire.ContentType)); charset != "" {
		header.Set(wire.ContentType, "application/xml; charset="+headerText(charset))
	}
	var faults faults
	held := 0
	for document, err := range f.splitter.split(corpus.Bytes("response", r.body), header) {
		if err != nil {
			faults.add(err)
			continue
		}
		if held += len(document.Data); held > 2*mostResponseBytes {
			return nil, errTooLarge
		}
		entries = append(entries, f.entryOf(document))
	}
	switch {
	case len(entries) == 0 && webPage.Match(r.body[:min(len(r.body), 1024)]):
		return nil, errors.New("the response is a web page, and no feed; check the URL and the login")
	case len(entries) == 0 && faults.count > 0:
		return nil, faults.err()
	case len(entries) == 0 && (f.each == "" || len(r.body) == 0):
		return nil, errors.New("the response holds no document")
	case len(entries) == 0:
		f.batch.env.Infof("the response holds no <%s>", f.each)
	case faults.count > 0:
		f.batch.env.SetAside(faults.err())
	}
	f.lastBody = xxhash.Sum64(r.body)
	return entries, nil
}

// store notes the validators last, so that after a kill the same response is asked for again.
func (f *feed) store(ctx context.Context, r response, entries []entry) error {
	const longestValidator = 1024
	if err := f.storeEntries(ctx, entries); err != nil || r.body == nil {
		return err
	}
	etag, modified := r.header.Get("ETag"), r.header.Get("Last-Modified")
	at, unreadable := http.ParseTime(modified)
	if now, err := http.ParseTime(r.header.Get("Date")); unreadable != nil || err == nil && !at.Before(now) {
		modified = "" // It may change again within the same second.
	}
	if len(etag) > longestValidator {
		etag = ""
	}
	f.batch.set(etagKey, etag)
	f.batch.set(modifiedKey, modified)
	return f.batch.flush(ctx)
}

func hexadecimal(hash uint64) string { return strconv.FormatUint(hash, 16) }
