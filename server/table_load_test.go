package server

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/inspect/replay"
)

const priceQuery = `WHERE <a n=$n/>, <row id=$n price=$p/> IN TABLE prices CONSTRUCT <b n=$n price=$p/>`

func prices(count int, price string) map[string][]byte {
	entries := map[string][]byte{}
	for id := range count {
		entries[strconv.Itoa(id)] = fmt.Appendf(nil, `<row id="%d" price=%q note=%q/>`, id, price, strings.Repeat("x", 200))
	}
	return entries
}

// replayStretch returns what a query gives over an export.
func (r *rig) replayStretch(query string, options client.ExportOptions) (results []string) {
	var log bytes.Buffer
	_, err := r.api.Export(r.context(), &log, options)
	r.must(err)
	compiled, err := new(exmlql.Compiler).ParseOne("draft", query)
	r.must(err)
	_, err = replay.Run(replay.Job{
		Subscriptions: []*exmlql.Subscription{compiled}, Inputs: []corpus.Source{corpus.Bytes("export", log.Bytes())}, Log: io.Discard,
		OnResult: func(result core.Result) { results = append(results, string(result.XML)) },
	})
	r.must(err)
	return results
}

func TestATableInManyPartsIsSwappedAtOnePlace(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{Limits: smallMessages, Partitions: 2})
	r.subscribe("price", priceQuery)
	_, err := r.api.ReplaceTable(r.context(), "prices", prices(3000, "old"))
	r.must(err)
	between := time.Now()

	load := func(change wire.TableChange) (reply string) {
		msg, err := r.conn.RequestWithContext(r.context(), wire.TableLoad+".prices", wire.JSON(change))
		r.must(err)
		return string(msg.Data)
	}
	row := func(id string) []wire.EntryChange {
		return []wire.EntryChange{{Key: id, Payload: wire.Payload{XML: `<row id="` + id + `" price="new"/>`}}}
	}
	load(wire.TableChange{ID: "dead", Replace: true, More: true, Entries: row("3")})
	load(wire.TableChange{ID: "x", Replace: true, More: true, Entries: row("1")})
	if reply := load(wire.TableChange{ID: "dead", Replace: true, Part: 1}); !strings.Contains(reply, "overtaken") {
		t.Errorf("the overtaken change got %s", reply)
	}
	r.publish(`<a n="1"/>`)
	r.settle()
	for table, err := range r.api.Tables(r.context()) {
		if err != nil || table != (client.Table{Name: "prices", Entries: 3000}) {
			t.Errorf("meanwhile the tables have %v, %v", table, err)
		}
	}
	r.restart()
	load(wire.TableChange{ID: "x", Replace: true, Part: 1, Entries: row("2")})
	for n := range 4 {
		r.publish(`<a n="%d"/>`, n)
		r.settle()
	}
	want := []string{`<b n="1" price="old"/>`, `<b n="1" price="new"/>`, `<b n="2" price="new"/>`}
	var got []string
	for watcher := r.watch(client.WatchOptions{FromStart: true}); len(got) < len(want); {
		got = append(got, string(r.next(watcher).XML))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the server gives %q", got)
	}
	for _, since := range []string{"start", between.Format(time.RFC3339Nano)} {
		if got := r.replayStretch(priceQuery, client.ExportOptions{Since: since}); !slices.Equal(got, want) {
			t.Errorf("a replay since %s gives %q", since, got)
		}
	}
}
