package server

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

func TestAnUpdateChangesTheNextResultAlsoInAReplay(t *testing.T) {
	t.Parallel()
	onBothDatabases(t, func(t *testing.T, db testDB) {
		db.do(`CREATE TABLE prices (id integer, price text, "the note" text);
			INSERT INTO prices VALUES (1, '1.10', '<&">'), (2, '2.20', NULL), (3, '3.30', ''), (NULL, '0', '')`)
		r := newRig(t, Options{})
		r.useConnectors(`tables: {prices: {sql: %q, query: "select * from prices", key: id, every: 20ms}}`, db.url)
		r.start()
		r.subscribe("price", priceQuery)
		r.awaitMoved("prices", 3)
		r.awaitError("prices", "its key id is NULL")
		r.wantEntry("prices", "1", `<row id="1" price="1.10" the_note="&lt;&amp;&quot;&gt;"/>`)
		r.wantEntry("prices", "2", `<row id="2" price="2.20"/>`)
		r.publishMany(`<a n="%d"/>`, 1, 4)

		db.do(`BEGIN; UPDATE prices SET price = '9.90' WHERE id = 1; DELETE FROM prices WHERE id = 2; INSERT INTO prices VALUES (3, 'twin', ''); COMMIT`)
		r.awaitMoved("prices", 5)
		r.awaitError("prices", `different rows have the key "3"`)
		r.publishMany(`<a n="%d"/>`, 1, 4)
		want := []string{`<b n="1" price="1.10"/>`, `<b n="2" price="2.20"/>`, `<b n="3" price="3.30"/>`, `<b n="1" price="9.90"/>`, `<b n="3" price="3.30"/>`}
		r.wantStored(want...)
		if got := r.replayStretch(priceQuery, client.ExportOptions{}); !slices.Equal(got, want) {
			t.Errorf("a replay gives %q", got)
		}

		r.restart()
		r.awaitMoved("prices", 0)
		db.do(`DROP TABLE prices`)
		r.awaitConnector("prices", "fails", func(c client.Connector) bool { return c.State == "retrying" })
		r.wantEntry("prices", "2", "")
		r.wantEntry("prices", "3", `<row id="3" price="3.30" the_note=""/>`)
	})
}

func (r *rig) wantEntry(table, key, want string) {
	r.t.Helper()
	if entry, err := r.api.Entry(r.context(), table, key); entry.XML != want {
		r.t.Errorf("%s[%q] is %s, %v\nwant %s", table, key, entry.XML, err, want)
	}
}

func TestPostgreSQLsTypesAndAnOutage(t *testing.T) {
	t.Parallel()
	postgres := servertest.StartPostgres(t)
	postgres.Stop()
	r := newRig(t, Options{})
	r.useConnectors(`
tables:
  kinds:
    sql: &url %q
    key: [a, b]
    query: >
      select 'x,y' a, 7 b, 12345678901234567890.10::numeric(30,2) n, 0.1::real r, 1e21::float8 f, true t, '\x00ff'::bytea y, '{"k": 1}'::jsonb j,
      '2026-03-01'::date d, '2026-03-01 09:00:00.5'::timestamp l, '2026-03-01 09:00+02'::timestamptz z, 'infinity'::date i, array[1,2] s
sinks:
  audit: {from: echo, sql: *url, table: public.audit, format: json}`, postgres.URL)
	r.start()
	r.subscribe("echo", echoQuery)
	r.publish(`<a n="1"/>`)
	r.awaitError("kinds", "refused")
	postgres.Start()
	r.awaitMoved("kinds", 1)
	r.awaitMoved("audit", 1)
	r.wantEntry("kinds", `x\,y,7`, `<row a="x,y" b="7" n="12345678901234567890.10" r="0.1" f="1000000000000000000000" t="true" y="AP8=" j="{&quot;k&quot;: 1}" `+
		`d="2026-03-01" l="2026-03-01T09:00:00.5" z="2026-03-01T07:00:00Z" i="infinity" s="{1,2}"/>`)
	postgres.Stop()
	r.publish(`<a n="2"/>`)
	postgres.Start()
	r.awaitMoved("audit", 2)
	testDB{postgres.DB, t, postgres.URL}.want(`SELECT string_agg(body::json #>> '{result,b,@n}', ' ' ORDER BY position) FROM audit`, "1 2")
	if strings.Contains(r.output.String(), servertest.PostgresPassword) {
		t.Error("the password is in the output")
	}
}

func TestATableFollowsACSVFile(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{})
	path := filepath.Join(r.useConnectors(`tables: {prices: {csv: prices.csv, every: 10ms}}`), "prices.csv")
	save := func(text string) {
		r.must(os.WriteFile(path+".new", []byte(text), 0o600))
		r.must(os.Chtimes(path+".new", time.Time{}, time.Now().Add(-time.Hour)))
		r.must(os.Rename(path+".new", path))
	}
	save("id;price\n1;a\n2;b\n")
	r.start()
	r.awaitMoved("prices", 2)
	save("id;price\n1\n")
	r.awaitError("prices", "line 2 ends before the column price")
	save("id,price\n1,a\n3,c\n")
	r.awaitMoved("prices", 4)
	r.wantEntry("prices", "2", "")
	r.wantEntry("prices", "3", `<row id="3" price="c"/>`)
}

func TestSourcesWaitForATableThatHasNeverLoaded(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{Subscriptions: map[string]string{"price": priceQuery}})
	folder := r.useConnectors(`{sources: {inbox: {folder: in, subject: xml.in, settle: 1ms}}, tables: {prices: {csv: prices.csv, every: 10ms}}}`)
	r.must(os.Mkdir(filepath.Join(folder, "in"), 0o700))
	r.must(os.WriteFile(filepath.Join(folder, "in", "a.xml"), []byte(`<a n="1"/>`), 0o600))
	r.start()
	r.awaitError("inbox", "waits for the table prices")
	r.must(os.WriteFile(filepath.Join(folder, "prices.csv"), []byte("id,price\n1,7\n"), 0o600))
	r.awaitMoved("inbox", 1)
	r.wantStored(`<b n="1" price="7"/>`)
}
