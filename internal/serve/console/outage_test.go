package console_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-rod/rod/lib/input"

	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// A line stands between the browser and the server, and can drop the script's requests, delay them or leave them unanswered.
type line struct {
	isCut, isHung atomic.Bool
	server        atomic.Pointer[url.URL]
	gate          atomic.Pointer[gate]
}

// A gate holds the next request that has a text in its path or its body.
type gate struct {
	text                 string
	isReached, isGivenUp atomic.Bool
	opened               chan struct{}
}

func (l *line) hold(text string) *gate {
	g := &gate{text: text, opened: make(chan struct{})}
	l.gate.Store(g)
	return g
}

func (l *line) pass(test context.Context, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // It fails only if the browser has left.
	r.Body = io.NopCloser(bytes.NewReader(body))
	g := l.gate.Load()
	if g == nil || !strings.Contains(r.URL.Path+string(body), g.text) || !l.gate.CompareAndSwap(g, nil) {
		return
	}
	g.isReached.Store(true)
	select {
	case <-g.opened:
	case <-test.Done():
	case <-r.Context().Done():
		g.isGivenUp.Store(true)
	}
}

func (l *line) leadTo(r *rig) {
	target, err := url.Parse(r.url)
	r.must(err)
	l.server.Store(target)
}

func (b *tab) throughLine() *line {
	l := new(line)
	l.leadTo(b.rig)
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(l.server.Load())
		r.Out.Host = r.In.Host
	}}
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {} // The browser has left.
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l.pass(b.Context(), r)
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
	b.stepThroughExamples()
	b.typeOverLoads(l)
	b.deploySlowly(l)
	b.noticeHang(l)
	b.changeServer(l)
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
	b.press(".recent")
	b.see(".xml.editor", "logged")
	b.visit("workbench?subscription=paid")
	b.seeQuery(paidQuery)
	b.press(".undo")
	b.seeQuery("#Smoke")
	b.press(".undo")
	b.press(".undo")
	b.seeQuery("// precious!")
	b.see(".xml.editor", "<mine/>")
	b.press(".redo")
	b.seeQuery("#Smoke")
}

func (b *tab) stepThroughExamples() {
	b.press(".undo")
	b.seeQuery("// precious!")
	b.await(`$("select").length > 3`)
	b.eval(`() => document.querySelector("select").focus()`)
	b.must(b.page.Keyboard.Type(input.ArrowDown, input.ArrowDown, input.ArrowDown))
	b.await(`$("select").selectedIndex === 3`)
	b.press(".undo")
	b.seeQuery("// precious!")
}

func (b *tab) typeOverLoads(l *line) {
	b.visit("workbench?subscription=nobody")
	b.see("#trouble", "no subscription")
	b.await(`!$("body.old")`)
	b.enter(".query textarea", "WHERE <fresh/>")
	b.await(`$("#trouble").hidden && location.hash === "#/workbench"`)

	load := l.hold("/api/documents")
	b.visit("workbench?subscription=paid")
	servertest.Eventually(b.T, "the load is under way", load.isReached.Load)
	b.enter(".query textarea", "SUBSCRIPTION slow WHERE <previewed/>")
	servertest.Eventually(b.T, "typing cancels the load", load.isGivenUp.Load)
}

func (b *tab) deploySlowly(l *line) {
	l.isCut.Store(true)
	b.press(".deploy")
	b.see("dialog", "does not answer; trying again")
	l.isCut.Store(false)
	b.see("dialog", "Would create slow")
	check := l.hold(`"dryRun":true`)
	b.click(confirmButton)
	b.see("dialog", "Checking")
	servertest.Eventually(b.T, "the check is under way", check.isReached.Load)
	b.closeDialog()
	b.see("#notices", "called off")
	b.click("#notices button")

	b.press(".deploy")
	b.see("dialog", "Would create slow")
	change := l.hold(`"dryRun":false`)
	b.click(confirmButton)
	b.see("dialog", "Deploying slow")
	b.closeDialog()
	b.enter(".query textarea", "SUBSCRIPTION slow WHERE <unseen/>")
	b.click("nav a") // A visit would stop every request.
	b.see("#notices", "Deploying slow")
	close(change.opened)
	b.see("#notices", "Created slow")
	b.wantText("slow", "SUBSCRIPTION slow WHERE <previewed/>")
}

// changeServer leads to one whose sequences have already passed those of the first.
func (b *tab) changeServer(l *line) {
	b.publish(`<pay id="logged"/>`)
	other := startRig(b.T, "")
	other.subscribe("echo", echoQuery)
	other.publish(`<a n="1"/>`, `<a n="2"/>`, `<a n="3"/>`)
	b.visit("results")
	b.see(".feed", `<paid id="logged"/>`)
	b.eval(`() => document.querySelector(".feed a").focus()`)
	l.leadTo(other)
	b.see(".feed", `<b n="1"/>`, `<b n="3"/>`)
	b.wantCount(".feed article", 3)
	b.wantCount(".feed:focus", 1)
}

func (b *tab) noticeHang(l *line) {
	const setPatience = `async (ms) => { (await import("/console/api.js")).PATIENCE.status = ms }`
	b.visit("subscriptions")
	b.see("tbody", "paid")
	b.see("#status", "live")
	b.eval(setPatience, 100)
	l.isHung.Store(true)
	b.see("#status", "unavailable")
	b.see("#trouble", "What is shown is old, from ")
	b.await(`getComputedStyle($("tbody").closest(".card")).opacity < 1`)
	l.isHung.Store(false)
	b.eval(setPatience, 60_000)
	b.see("#status", "live")
}
