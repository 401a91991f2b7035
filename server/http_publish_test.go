package server

import (
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
)

func TestPublishOverHTTP(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{HTTP: "127.0.0.1:0", HTTPToken: "secret", Limits: smallMessages})
	r.subscribe("echo", echoQuery)
	const start = "2020-01-01T00:00:00Z"
	for _, c := range []struct {
		subject, body string
		header        map[string]string
		status        int
		reply         string
	}{
		{"xml.in", "<a n='\xe9'/>", map[string]string{"Content-Type": "text/xml; charset=latin1", wire.Start: start}, 200, `{"sequence":3}`},
		{"xml.in", `<a n="once"/>`, map[string]string{"Nats-Msg-Id": "x"}, 200, `{"sequence":4}`},
		{"xml.in", `<a n="once"/>`, map[string]string{"Nats-Msg-Id": "x"}, 200, `{"sequence":4,"duplicate":true}`},
		{"xml.in", `<a`, nil, 200, `{"sequence":5}`},
		{"xml.in", `<a n="1"/>`, map[string]string{"Authorization": ""}, 401, "token"},
		{"xml.in", `<a n="1"/>`, map[string]string{wire.Start: "soon"}, 400, "RFC 3339"},
		{"xml.in", `<a n="1"/>`, map[string]string{"Content-Encoding": "gzip"}, 415, "Content-Encoding"},
		{"xml.in", `<other/>`, map[string]string{wire.Start: "2016-12-31t23:59:60z"}, 200, "sequence"},
		{"xml.in", `<other/>`, map[string]string{"Nats-Msg-Id": strings.Repeat("x", 60<<10)}, 200, "sequence"},
		{"xml.in", `<a n="1"/>`, map[string]string{"Nats-Msg-Id": strings.Repeat("x", 70<<10)}, 431, "Nats-Msg-Id"},
		{"xml.in", ``, nil, 400, "empty"},
		{"xml.in", strings.Repeat(" ", smallMessages.DocumentBytes+1), nil, 413, "size limit"},
		{"orders", `<a n="1"/>`, nil, 404, "the inputs are xml.>"},
		{"exmlql.api.sub.delete.echo", `<a n="1"/>`, nil, 404, "takes no documents"},
		{"xml.*", `<a n="1"/>`, nil, 400, "no subject"},
		{"xml.a%20b", `<a n="1"/>`, nil, 400, "no subject"},
		{"xml.a%00", `<a n="1"/>`, nil, 400, "control characters"},
	} {
		request, err := http.NewRequestWithContext(r.context(), http.MethodPost, r.server.HTTPURL()+"/publish/"+c.subject, strings.NewReader(c.body))
		r.must(err)
		request.Header.Set("Authorization", "Bearer secret")
		for name, value := range c.header {
			request.Header.Set(name, value)
		}
		response, err := http.DefaultClient.Do(request)
		r.must(err)
		reply, err := io.ReadAll(response.Body)
		r.must(err)
		r.must(response.Body.Close())
		if response.StatusCode != c.status || !strings.Contains(string(reply), c.reply) {
			t.Errorf("%s %v: got %d %s, want %d %s", c.subject, slices.Collect(maps.Keys(c.header)), response.StatusCode, reply, c.status, c.reply)
		}
	}
	r.wantStored(`<b n="é"/>`, `<b n="once"/>`, "malformed")
	if first := r.next(r.watch(client.WatchOptions{FromStart: true})); first.Start.Year() != 2020 {
		t.Errorf("it starts at %v, want %s", first.Start, start)
	}
}
