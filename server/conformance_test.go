package server

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/disk"
	"github.com/exmlql/exmlqld/internal/inspect/cases"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// A server stamps documents itself, so it can run the cases that give no times, in stamps or with AT.
func TestConformance(t *testing.T) {
	all, err := cases.ReadAll(disk.FS, "../testdata/conformance")
	if err != nil {
		t.Fatal(err)
	}
	ran := 0
	for _, c := range all {
		documents, err := c.Documents()
		hasTime := func(d corpus.Document) bool { return !d.Start.IsZero() || !d.Finish.IsZero() }
		if err != nil || bytes.Contains(c.Query, []byte(" AT ")) || !slices.Equal(c.Flags, []string{"--drain"}) || slices.ContainsFunc(documents, hasTime) {
			continue
		}
		ran++
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			runCase(t, c, documents)
		})
	}
	if ran < 50 {
		t.Errorf("only %d cases can run on a server", ran)
	}
}

func runCase(t *testing.T, c *cases.Case, documents []corpus.Document) {
	r := startRig(t, Options{})
	for _, entry := range c.Entries {
		_, err := r.api.PutEntry(r.context(), entry.Table, entry.Key, entry.XML)
		r.must(err)
	}
	if err := addQueries(r, c); c.Fails && err != nil {
		r.must(c.CheckLog(cases.Outcome{Log: strings.Replace(err.Error(), "query:", c.QueryFile+":", 1), Failed: true}))
		return
	} else if c.Fails || err != nil {
		t.Fatalf("adding the queries gave %v", err)
	}
	for _, d := range documents {
		d.SetDefaults(d.Finish)
		_, err := r.api.Publish(r.context(), client.Document{Subject: d.Subject, Header: d.Header, XML: d.XML})
		r.must(err)
	}
	var results []core.Result
	for _, message := range r.stored() {
		if message.Subject == wire.AsidePrefix+string(core.BadValue) {
			continue
		}
		result := core.Result{Subscription: message.Header.Get(wire.Subscription), Subject: message.Subject, XML: message.Data}
		result.Start, _ = time.Parse(time.RFC3339Nano, message.Header.Get(wire.Start))
		result.Finish, _ = time.Parse(time.RFC3339Nano, message.Header.Get(wire.Finish))
		results = append(results, result)
	}
	r.must(c.Compare(results))
	servertest.CheckAgainstReplay(t, r.conn)
}

// addQueries leaves a file that does not parse for the server to refuse.
func addQueries(r *rig, c *cases.Case) error {
	subscriptions, err := exmlql.Parse(c.QueryFile, c.Query)
	if err != nil {
		_, err = r.api.PutSubscription(r.context(), "query", string(c.Query))
		return err
	}
	for _, subscription := range subscriptions {
		if _, err := r.api.PutSubscription(r.context(), subscription.Name(), subscription.Text()); err != nil {
			return err
		}
	}
	return nil
}
