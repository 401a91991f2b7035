package console_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
)

// A line stands between the browser and the server, and can drop the script's requests or leave them unanswered.
type line struct{ isCut, isHung atomic.Bool }

func (b *tab) throughLine() *line {
	target, err := url.Parse(b.url)
	b.must(err)
	l, proxy := new(line), httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {} // The browser has left.
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch isData := strings.HasPrefix(r.URL.Path, "/api/"); {
		case isData && l.isCut.Load():
			panic(http.ErrAbortHandler)
		case isData && l.isHung.Load():
			select {
			case <-r.Context().Done():
			case <-b.Context().Done():
			}
		default:
			proxy.ServeHTTP(w, r)
		}
	}))
	b.Cleanup(front.Close)
	b.url = front.URL
	return l
}

func (b *tab) seeQuery(text string) {
	b.Helper()
	b.see(".query.editor .text", text)
}

func TestOutagesInBrowser(t *testing.T) {
	t.Parallel()
	b := openTab(t, "")
	l := b.throughLine()
	b.subscribe("paid", paidQuery)
	b.publish(`<order id="logged"/>`)
	b.keepDraft(l)
	b.undoReplacements()
	b.noticeHang(l)
}

func (b *tab) keepDraft(l *line) {
	b.visit("workbench")
	b.see(".totals", "4 documents")
	b.enter(".xml textarea", `<mine/>`)
	b.enter(".query textarea", "WHERE <mine/> // precious")
	l.isCut.Store(true)
	b.reload()
	b.see("#trouble", "does not answer; trying again")
	b.seeQuery("// precious")
	l.isCut.Store(false)
	b.see(".totals", "1 document, 1 result")
	b.click(".query textarea")
	b.eval(`() => document.querySelector(".query textarea").setSelectionRange(99, 99)`)
	b.must(b.page.InsertText("!"))
	b.reload()
	b.seeQuery("// precious!")
}

func (b *tab) undoReplacements() {
	b.choose("select", "sensors/footage")
	b.seeQuery("#Smoke")
	b.click(".recent")
	b.see(".xml.editor", "logged")
	b.visit("workbench?subscription=paid")
	b.seeQuery(paidQuery)
	b.click(".undo")
	b.seeQuery("#Smoke")
	b.click(".undo")
	b.click(".undo")
	b.seeQuery("// precious!")
	b.see(".xml.editor", "<mine/>")
	b.click(".redo")
	b.seeQuery("#Smoke")
}

func (b *tab) noticeHang(l *line) {
	const setPatience = `async (ms) => { (await import("/console/api.js")).PATIENCE.status = ms }`
	b.visit("subscriptions")
	b.see("tbody", "paid")
	b.see("#status", "live")
	l.isHung.Store(true)
	b.eval(setPatience, 100)
	b.see("#status", "unavailable")
	b.see("#trouble", "What is shown is old, from ")
	b.await(`getComputedStyle($("tbody").closest(".card")).opacity < 1`)
	l.isHung.Store(false)
	b.eval(setPatience, 60_000)
	b.see("#status", "live")
}
