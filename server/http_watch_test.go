package server

import (
	"bufio"
	"net/http"
	"strings"
	"testing"
)

type eventSource struct {
	*rig
	status int
	lines  *bufio.Scanner
	lastID string
}

func (r *rig) openEvents(path string, header map[string]string) *eventSource {
	request, err := http.NewRequestWithContext(r.context(), http.MethodGet, r.server.HTTPURL()+path, nil)
	r.must(err)
	request.Header.Set("Authorization", "Bearer secret")
	for name, value := range header {
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	r.must(err)
	r.t.Cleanup(func() { _ = response.Body.Close() })
	return &eventSource{rig: r, status: response.StatusCode, lines: bufio.NewScanner(response.Body)}
}

// next returns the data of the next event, or "" for a block that has only an id.
func (s *eventSource) next() string {
	var data []string
	for hasID := false; s.lines.Scan(); {
		switch field, value, _ := strings.Cut(s.lines.Text(), ": "); {
		case field == "id":
			s.lastID, hasID = value, true
		case field == "data":
			data = append(data, value)
		case field == "" && hasID:
			return strings.Join(data, "\n")
		}
	}
	s.t.Fatalf("the events have ended: %v", s.lines.Err())
	return ""
}

func (s *eventSource) want(text string) {
	s.t.Helper()
	if got := s.next(); !strings.Contains(got, text) {
		s.t.Fatalf("got the event %q, want %q", got, text)
	}
}

func TestWatchOverHTTP(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{HTTP: "127.0.0.1:0", HTTPToken: "secret"})
	r.subscribe("echo", echoQuery)
	r.subscribe("whole", `WHERE <w/> #W FORWARD #W`)
	r.publish(`<a n="1"/>`)
	r.settle()
	first := r.openEvents("/watch/echo", nil)
	first.want("")
	atOpening := first.lastID
	r.publish("<w>\r\nid: 9\r\r</w>")
	r.publish(`<a n="2"/>`)
	first.want(`"result":{"b":{"@n":"2"}}}`)

	r.restart()
	r.publish(`<a n="3"/>`)
	r.openEvents("/watch/echo", map[string]string{"Last-Event-ID": first.lastID}).want(`"@n":"3"`)
	r.openEvents("/watch/echo?from=start", map[string]string{"Last-Event-ID": atOpening}).want(`"@n":"2"`)
	all := r.openEvents("/watch?from=start&format=xml", nil)
	all.want(`<b n="1"/>`)
	all.want("<w>\nid: 9\n\n</w>")

	// An id from after a backup, whose sequence means something else now.
	_, nanoseconds, _ := strings.Cut(first.lastID, "-")
	r.openEvents("/watch/echo", map[string]string{"Last-Event-ID": "1000-" + nanoseconds}).want(`"@n":"3"`)

	for _, c := range []struct {
		path, header, value string
		status              int
	}{
		{"/watch/echo", "Authorization", "", 401},
		{"/watch/echo", "Sec-Fetch-Site", "cross-site", 403},
		{"/watch/echo", "Last-Event-ID", "soon", 400},
		{"/watch/echo?format=csv", "Accept", "*/*", 400},
		{"/watch/a.%3E", "Accept", "*/*", 400},
		{"/watch/other", "Accept", "*/*", 404},
	} {
		if got := r.openEvents(c.path, map[string]string{c.header: c.value}).status; got != c.status {
			t.Errorf("%v: got %d", c, got)
		}
	}
}
