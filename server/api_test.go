package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/micro"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
)

func TestSubscriptionLifecycle(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	wantOutcome := func(change client.Change, want string) {
		t.Helper()
		if change.Outcome != want {
			t.Errorf("got %+v, want %s", change, want)
		}
	}
	wantOutcome(r.subscribe("paid", paidQuery), "created")
	r.publishMany(`<order id="%d"/>`, 1, 4)
	wantOutcome(r.subscribe("paid", paidQuery), "unchanged")
	r.publish(`<pay id="1"/>`)
	r.settle()
	status, err := r.api.Subscription(r.context(), "paid")
	r.must(err)
	if status.Stored != 2 || status.Results != 1 || len(status.Blocks) != 2 || status.Blocks[0].Matches != 3 || !strings.Contains(status.Text, paidQuery) {
		t.Errorf("the status is %+v", status)
	}

	wantOutcome(r.subscribe("paid", strings.Replace(paidQuery, "<paid", "<settled", 1)), "replaced")
	r.publish(`<pay id="2"/>`)
	change, err := r.api.DeleteSubscription(r.context(), "paid")
	r.must(err)
	wantOutcome(change, "deleted")
	if _, err := r.api.DeleteSubscription(r.context(), "paid"); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("deleting it again gave %v", err)
	}
	r.wantStored(`<paid id="1"/>`, `<settled id="2"/>`)
}

func TestAPIRefusals(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	for _, test := range []struct{ subject, body, code, text string }{
		{"sub.put.bad", "WHERE <a> #A", "400", "\n"},
		{"sub.put.bad", "", "400", ""},
		{"sub.put.two.tokens", echoQuery, "400", `"two.tokens" is no name`},
		{"sub.put.a:b", echoQuery, "400", "is no name"},
		{"sub.get.none", "", "404", `"none"`},
		{"sub.list", "[", "400", "after"},
		{"table.put.t.k", "<a>", "400", ""},
		{"table.put.t.50%", "<a/>", "400", "%25"},
		{"table.get.t", "", "404", `no table "t"`},
		{"table.get.t.k", "", "404", `no entry "k"`},
		{"table.delete.t", "", "404", `no table "t"`},
		{"table.put.t.k", strings.Repeat(" ", int(r.conn.MaxPayload())), "413", "max_payload"},
	} {
		reply, err := r.conn.RequestWithContext(r.context(), wire.APIPrefix+test.subject, []byte(test.body))
		r.must(err)
		var refusal client.Error
		r.must(json.Unmarshal(reply.Data, &refusal))
		if reply.Header.Get(micro.ErrorCodeHeader) != test.code || reply.Header.Get(micro.ErrorHeader) == "" || !strings.Contains(refusal.Message, test.text) {
			t.Errorf("%s gave %v %s", test.subject, reply.Header, reply.Data)
		}
	}
}

func TestListsArePaged(t *testing.T) {
	t.Parallel()
	options := Options{Subscriptions: map[string]string{}}
	for n := range maxPageItems + 5 {
		options.Subscriptions[fmt.Sprintf("s%04d", n)] = echoQuery
	}
	r, n := startRig(t, options), 0
	for subscription, err := range r.api.Subscriptions(r.context()) {
		r.must(err)
		if want := fmt.Sprintf("s%04d", n); subscription.Name != want || subscription.Text != "" {
			t.Fatalf("got %+v, want %s with no text", subscription, want)
		}
		n++
	}
	if n != len(options.Subscriptions) {
		t.Errorf("the list has %d", n)
	}
}

func TestTablesTakeAnyKey(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	keys := []string{"", " a b ", "*", "1.5%", "é\n>"}
	for i, key := range keys {
		_, err := r.api.PutEntry(r.context(), "t", key, fmt.Appendf(nil, "<e>%d</e>", i))
		r.must(err)
	}
	r.abort()
	r.start()
	var listed []string
	for key, err := range r.api.Keys(r.context(), "t") {
		r.must(err)
		entry, err := r.api.Entry(r.context(), "t", key)
		if err != nil || entry.XML != fmt.Sprintf("<e>%d</e>", len(listed)) {
			t.Errorf("%q holds %+v, %v", key, entry, err)
		}
		listed = append(listed, key)
	}
	if !slices.Equal(listed, keys) {
		t.Errorf("the keys are %q", listed)
	}
	_, err := r.api.DeleteEntry(r.context(), "t", "")
	r.must(err)
	for table, err := range r.api.Tables(r.context()) {
		if err != nil || table != (client.Table{Name: "t", Entries: 4}) {
			t.Errorf("got %+v, %v", table, err)
		}
	}
}

func TestEntryComesBackAsUTF8(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	_, err := r.api.PutEntry(r.context(), "t", "k", []byte("<?xml version='1.0' encoding='ISO-8859-1'?><a>\xe9</a>"))
	r.must(err)
	if entry, err := r.api.Entry(r.context(), "t", "k"); err != nil || !strings.HasSuffix(entry.XML, "<a>é</a>") {
		t.Errorf("got %q, %v", entry.XML, err)
	}
}

func (r *rig) get(path, token string) (status int, body string) {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.context(), http.MethodGet, r.server.HTTPURL()+path, nil)
	r.must(err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	r.must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	r.must(err)
	return response.StatusCode, string(text)
}

func TestHealthAndMetrics(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{HTTP: "127.0.0.1:0", HTTPToken: "sesame"})
	r.subscribe("paid", paidQuery)
	r.publishMany(`<order id="%d"/>`, 1, 4)
	r.publish(`<pay id="1"/>`)
	r.publish(`<pay`)
	r.settle()
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 200, "/metrics": 401, "/other": 401} {
		if status, _ := r.get(path, "wrong"); status != want {
			t.Errorf("%s gave %d, want %d", path, status, want)
		}
	}
	_, metrics := r.get("/metrics", "sesame")
	for _, want := range []string{
		"documents_total 5", "results_total 1", `set_aside_total{reason="malformed"} 1`, `set_aside_total{reason="late"} 0`,
		"result_latency_seconds_count 1", "lag_entries 0", "subscriptions 1", "stored_occurrences 2", "ready 1",
	} {
		if !strings.Contains(metrics, "\nexmlqld_"+want+"\n") {
			t.Errorf("the metrics lack %s", want)
		}
	}
}

func TestSnapshotSizeIsKnownAfterARestart(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{HTTP: "127.0.0.1:0"})
	r.restart()
	want := fmt.Sprintf("\nexmlqld_snapshot_bytes %d\n", r.manifests(r.server.link)[0].Bytes)
	if _, text := r.get("/metrics", ""); !strings.Contains(text, want) {
		t.Errorf("the metrics lack %q", want)
	}
}
