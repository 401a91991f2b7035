package sink

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/connect"
)

const (
	longestRetryAfter = time.Hour
	mostRedirects     = 5
	// A 409 may mean that an earlier try is still being worked on, so it is for good only after mostConflicts.
	mostConflicts = 6
	// shownAnswer is how much of a failure's body is told.
	shownAnswer = 200
)

// A webhook posts one result at a time.
type webhook struct {
	*sink
	url     *url.URL
	headers map[string]string
	// refusing are the statuses that speak of the result, and not of the address, the credentials or the server's health.
	refusing  []int
	client    *http.Client
	conflicts int
}

func newWebhook(s *connect.Settings) connect.Connector {
	w := &webhook{url: s.URL("webhook", "https", "http"), sink: newSink(s, false), headers: s.Headers("headers")}
	for _, text := range s.Strings("set_aside") {
		status, err := strconv.Atoi(text)
		if err != nil || status < 300 || status > 599 {
			s.Fail("set_aside", "want a list of HTTP statuses, from 300 to 599")
		}
		w.refusing = append(w.refusing, status)
	}
	if w.refusing == nil {
		w.refusing = []int{http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: s.TLS(), ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute}
	w.client = &http.Client{Transport: transport, CheckRedirect: checkRedirect}
	w.target, w.batch = w, 1
	return w.sink
}

// checkRedirect follows only one that keeps the body, and that takes it and the headers to no other server.
func checkRedirect(next *http.Request, before []*http.Request) error {
	first := before[0].URL
	if next.Method != http.MethodPost || next.URL.Scheme != first.Scheme || next.URL.Host != first.Host || len(before) > mostRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

func (w *webhook) open(context.Context) (session, error) { return w, nil }

func (w *webhook) close() { w.client.CloseIdleConnections() }

func (w *webhook) send(ctx context.Context, items []item) (int, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url.String(), bytes.NewReader(items[0].body))
	if err != nil {
		return 0, err
	}
	request.Header.Set("User-Agent", "exmlqld")
	for name, value := range items[0].headers(w.format) {
		request.Header.Set(name, words.Printable(value))
	}
	for name, value := range w.headers {
		request.Header.Set(name, value)
	}
	request.Header.Set("Idempotency-Key", items[0].Key)
	request.Host = request.Header.Get("Host")
	response, err := w.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok { // The URL may hold a token.
		return 0, failure.Err
	} else if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10)) // The status has said all that counts.
	if response.StatusCode/100 == 2 {
		w.conflicts = 0
		return 1, nil
	}
	return 0, w.failure(response, answer)
}

func (w *webhook) failure(response *http.Response, answer []byte) error {
	status := response.StatusCode
	text := fmt.Sprintf("%s answers %d %s", w.url.Host, status, http.StatusText(status))
	if status/100 == 3 {
		text += "; only 307 and 308 within one host are followed, so give the final URL"
	} else if said := strings.Join(strings.Fields(string(answer)), " "); said != "" && len(said) <= shownAnswer { // A cut could halve a secret, which would then show.
		text += ": " + w.env.RedactAnswer(strings.ToValidUTF8(said, ""), w.url)
	}
	err := errors.New(text)
	if until, isAsked := retryAfter(response.Header, time.Now()); isAsked {
		return delay{err, until}
	}
	if w.conflicts++; !slices.Contains(w.refusing, status) || status == http.StatusConflict && w.conflicts < mostConflicts {
		if status != http.StatusConflict {
			w.conflicts = 0
		}
		return err
	}
	w.conflicts = 0
	return refusal{err}
}

// retryAfter reads seconds, or a date by the sender's own clock.
func retryAfter(header http.Header, now time.Time) (until time.Time, isAsked bool) {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds >= 0 {
		return now.Add(time.Duration(min(seconds, longestRetryAfter.Seconds()) * float64(time.Second))), true
	}
	date, err := http.ParseTime(text)
	sent, bad := http.ParseTime(header.Get("Date"))
	if bad != nil {
		sent = now
	}
	return now.Add(min(date.Sub(sent), longestRetryAfter)), err == nil
}
