package server

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// A webFeed answers as it is told to, and counts the requests.
type webFeed struct {
	*httptest.Server
	t        *testing.T
	handler  atomic.Pointer[http.HandlerFunc]
	requests atomic.Int64
}

func startFeed(t *testing.T, first http.HandlerFunc) *webFeed {
	f := &webFeed{t: t}
	f.handler.Store(&first)
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.requests.Add(1)
		(*f.handler.Load())(w, r)
	}))
	t.Cleanup(f.Close)
	return f
}

// answer returns once the poller has dealt with the new answer.
func (f *webFeed) answer(handler http.HandlerFunc) {
	f.handler.Store(&handler)
	before := f.requests.Load()
	servertest.Eventually(f.t, "the feed is polled twice", func() bool { return f.requests.Load() >= before+2 })
}

func page(body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/xml")
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		_, _ = io.WriteString(w, body)
	}
}

func TestAPollerSendsEntriesThatAreNewOrChanged(t *testing.T) {
	t.Parallel()
	entry := func(id string, minute int) string {
		return fmt.Sprintf(`<entry><id>%s</id><updated>2026-03-01T09:%02d:00Z</updated></entry>`, id, minute)
	}
	feed := func(entries ...string) http.HandlerFunc {
		return page("<feed>" + strings.Join(entries, "") + "</feed>")
	}
	web := startFeed(t, feed(entry("b", 2), entry("a", 1)))
	r := startSourceRig(t, Options{}, "poll: %q, every: 10ms, each: entry", web.URL)
	r.expect(entry("a", 1), entry("b", 2))
	web.answer(feed(entry("b", 4), entry("c", 3), entry("c", 3)))
	r.expect(entry("c", 3), entry("b", 4))
	r.restart()
	web.answer(page(`<feed xmlns:x="u">` + strings.ReplaceAll(entry("b", 4)+entry("a", 1), "><", ">\n <") + "</feed>"))
	web.answer(feed())
	web.answer(feed(entry("b", 2), "<entry>&nbsp;</entry>", entry("c", 3)))
	r.expect(entry("b", 2))
	if status := r.awaitError("response:1:"); status.SetAside != 1 {
		t.Errorf("%+v", status)
	}
	web.answer(page("<!DOCTYPE html>\n<html><body>Log in</body></html>"))
	r.awaitError("is a web page")
}

func TestAPollerAsksOnlyForChanges(t *testing.T) {
	t.Parallel()
	for _, validator := range []string{"ETag", "Last-Modified"} {
		t.Run(validator, func(t *testing.T) {
			t.Parallel()
			var bodies atomic.Int64
			version := func(n int, body string) http.HandlerFunc {
				value, asked := fmt.Sprintf(`"%d"`, n), "If-None-Match"
				if validator != "ETag" {
					value, asked = time.Unix(int64(n), 0).UTC().Format(http.TimeFormat), "If-Modified-Since"
				}
				return func(w http.ResponseWriter, r *http.Request) {
					if r.Header.Get(asked) == value {
						w.WriteHeader(http.StatusNotModified)
						return
					}
					bodies.Add(1)
					page(body, validator, value)(w, r)
				}
			}
			web := startFeed(t, version(1, "<up/>"))
			r := startSourceRig(t, Options{}, "poll: %q, every: 10ms", web.URL)
			web.answer(version(1, "<up/>"))
			r.restart()
			web.answer(version(1, "<up/>"))
			if bodies.Load() != 1 {
				t.Errorf("it has fetched %d bodies", bodies.Load())
			}
			web.answer(version(2, "<down/>"))
			web.answer(version(3, "<down/>"))
			web.answer(version(4, "<up/>"))
			r.expect("<up/>", "<down/>", "<up/>")
		})
	}
}

func TestAPollerReadsEncodings(t *testing.T) {
	t.Parallel()
	web := startFeed(t, page(gzipped("<rss><a n='caf\xe9'/></rss>"), "Content-Encoding", "gzip", "Content-Type", "text/xml; charset=ISO-8859-1"))
	r := startSourceRig(t, Options{Subscriptions: map[string]string{"echo": echoQuery}}, "poll: %q, every: 10ms, each: a", web.URL)
	r.expect("<a n='caf\xe9'/>")
	web.answer(page(gzipped("<rss><a n='café'/><a n='thé'/></rss>"), "Content-Type", "application/gzip"))
	r.expect("<a n='thé'/>")
	r.wantStored(`<b n="café"/>`, `<b n="thé"/>`)
}

func TestAPollerRidesOutFailuresAndKeepsSecrets(t *testing.T) {
	t.Parallel()
	other := startFeed(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "<other key=%q/>", r.Header.Get("X-Key")+r.Header.Get("Referer")+r.Header.Get("Authorization"))
	})
	web := startFeed(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	r := startSourceRig(t, Options{}, `poll: "%s/hush-path?k=hush-query", every: 1ms, user: me, password: hush-word, headers: {X-Key: hush-key}`, web.URL)
	r.awaitError("answers 500")
	set := func(handler http.HandlerFunc) { web.handler.Store(&handler) }
	set(page("<a/>", "Content-Length", "100"))
	r.awaitError("reading the response")
	set(page("<!DOCTYPE html><html><br></html>"))
	r.awaitError("is a web page")
	set(page("<a><br></a>"))
	r.awaitError("response:1:")
	set(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		fmt.Fprintf(w, "<got>%s %s</got>", password, r.Header.Get("X-Key"))
	})
	r.expect("<got>hush-word hush-key</got>")
	set(http.RedirectHandler(other.URL, http.StatusFound).ServeHTTP)
	r.expect(`<other key=""/>`)

	set(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	r.awaitError("answers 429")
	asked := web.requests.Load()
	r.publishMany(`<a n="%d"/>`, 0, 2000)
	r.settle()
	if web.requests.Load() != asked {
		t.Error("it has not waited for Retry-After")
	}
	web.Close()
	r.restart()
	r.awaitError("refused")
	if strings.Contains(r.output.String(), "hush") {
		t.Error("the log output has a secret")
	}
}
