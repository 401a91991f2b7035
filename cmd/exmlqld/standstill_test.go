//go:build unix

package main

import (
	"syscall"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

func TestAFrozenServerCausesNoAbsence(t *testing.T) {
	t.Parallel()
	t.Run("alone", func(t *testing.T) { freezePastADeadline(t) })
	t.Run("site", func(t *testing.T) {
		freezePastADeadline(t, "--site", "plant", "--downstream", servertest.FreeAddress(t))
	})
}

func freezePastADeadline(t *testing.T, flags ...string) {
	t.Parallel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	p := startServe(t, append(flags, "--data", t.TempDir())...)
	conn := p.connect(t)
	request := func(subject, body string) {
		_, err := conn.Request(subject, []byte(body), servertest.Patience)
		must(err)
	}
	results, err := conn.SubscribeSync("exmlql.out.unpaid")
	must(err)
	request("exmlql.api.sub.put.unpaid", `WHERE <order id=$i/> #O, <pay id=$i/> #P, #O ; NOT #P WITHIN 2s CONSTRUCT <unpaid id=$i/>`)
	request("xml.in", `<orders><order id="1"/><order id="2"/></orders>`)
	must(p.command.Process.Signal(syscall.SIGSTOP))
	must(conn.Publish("xml.in", []byte(`<pay id="1"/>`)))
	time.Sleep(2100 * time.Millisecond) // The fault itself, which lasts past the deadline.
	must(p.command.Process.Signal(syscall.SIGCONT))
	result, err := results.NextMsg(servertest.Patience)
	must(err)
	if string(result.Data) != `<unpaid id="2"/>` || result.Header.Get("Exmlql-Incomplete") != "outage" {
		t.Errorf("got %s with %v", result.Data, result.Header)
	}
}
