package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/server"
)

const confirmButton = "dialog button.primary"

func TestChangesInBrowser(t *testing.T) {
	t.Parallel()
	b := openTab(t, "")
	for _, step := range []func(){b.leaveExample, b.startFromDocument, b.deployDraft, b.nameInText, b.mendStamp, b.retryAsides} {
		step()
	}
}

func (b *tab) closeDialog() {
	b.Helper()
	b.click("dialog header button")
	b.await(`!$("dialog")`)
}

func (b *tab) leaveExample() {
	b.visit("workbench")
	b.see(".totals", "4 documents")
	b.enter(".query textarea", "WHERE <mine/> // \u202eenim")
	b.see(".query .problems", "1:18<U+202E> is invisible")
	b.click(".deploy")
	b.see("dialog", "give it a name")
	b.enter("dialog input[type=text]", "mine")
	b.see("dialog .diff", "// <U+202E>enim")
	b.closeDialog()
}

func (b *tab) nameInText() {
	const query = "// SUBSCRIPTION old\nSUBSCRIPTION draft WHERE <a/>"
	b.enter(".query textarea", query)
	b.click(".deploy")
	b.see("dialog", "Would create draft")
	b.closeDialog()
	b.enter(".query textarea", strings.Replace(query, "draft", "own-name", 1))
	b.click(".editors .card:first-child .save")
	b.wantDownload("own-name.exmlql", strings.Replace(query, "draft", "own-name", 1))
}

func (b *tab) startFromDocument() {
	b.click(".start")
	b.enter("dialog textarea", "<a>fish & chips</a>")
	b.click(confirmButton)
	b.see("dialog [role=alert]", "line 1, column")
	b.upload("dialog input", "<?xml version='1.0' encoding='ISO-8859-1'?><guest name='Jos\xe9'/>")
	b.see(".query.editor", `<^guest name=$name/> <!-- name="José" -->`)
	b.see(".totals", "1 document, 1 result")
	b.click(".editors .card:first-child .save")
	b.wantDownload("guest.exmlql", b.eval(`() => document.querySelector(".query textarea").value`))
}

func (b *tab) wantText(name, want string) {
	b.Helper()
	found, err := b.api.Subscription(b.Context(), name)
	if err != nil || strings.TrimSpace(found.Text) != want {
		b.Fatalf("%s is %q, %v; want %q", name, found.Text, err, want)
	}
}

func (b *tab) deployDraft() {
	b.enter(".query textarea", paidQuery)
	b.click(".deploy")
	b.see("dialog", "give it a name")
	b.enter("dialog input[type=text]", "paid")
	b.see("dialog", "Would create paid")
	b.click(confirmButton)
	b.see("dialog", "Created paid")
	b.wantText("paid", paidQuery)
	b.closeDialog()

	b.publish(`<order id="1"/>`)
	settled, other := strings.Replace(paidQuery, "<paid", "<settled", 1), strings.Replace(paidQuery, "<paid", "<other", 1)
	b.subscribe("echo", echoQuery) // which answers once the engine has had the document
	b.enter(".query textarea", settled)
	b.click(".deploy")
	b.see("dialog", "Would replace paid: 1 open match kept", "-"+paidQuery, "+"+settled)
	b.wantText("paid", paidQuery)
	b.subscribe("paid", other)
	b.click(confirmButton)
	b.see("dialog", "has changed meanwhile", "-"+other)
	b.wantCount("dialog :focus", 1)
	b.wantText("paid", other)
	_, err := b.api.PauseSubscription(b.Context(), "paid")
	b.must(err)
	b.click(confirmButton)
	b.see("dialog", "Replaced paid", "stays paused")
	b.wantText("paid", settled)
	b.closeDialog()
}

func (b *tab) mendStamp() {
	const documents = `<order id="1"/><?exmlql finish="20m"?><pay id="1"/>`
	b.enter(".query textarea", `WHERE <order id=$i/> #O, <pay id=$i/> #P, #O ; NOT #P WITHIN 15m`)
	b.enter(".xml textarea", documents)
	b.see(".xml .problems", "counts from 1970", `put <?exmlql finish="0s"?> before the first document`)
	b.see(".outcome .problems", "counts from 1970")
	b.enter(".xml textarea", `<?exmlql finish="0s"?>`+documents)
	b.see(".totals", "2 documents, 1 result")
	b.wantCount(".problems > *", 0)
}

func (b *tab) retryAsides() {
	b.subscribe("timed", `WHERE <t at=$at/> #T AT $at CONSTRUCT <seen/>`)
	long := "<list>\r\n" + strings.Repeat("<item>é, and some more words</item>\r\n", 3000) + "<a n='7' n='8'/>\r\n" + strings.Repeat("<item/>\r\n", 100) + "</list>"
	b.publish(`<t at="never"/>`, long)
	b.visit("asides")
	b.see(".feed .marked[data-line='3002']", "<a n='7' n='8'/>")
	b.await(`((mark, box) => mark.top > box.top && mark.bottom < box.bottom)($(".wrong").getBoundingClientRect(), $(".numbered").getBoundingClientRect())`)
	b.click(".save")
	b.wantDownload(b.eval(`() => document.querySelector(".about code[title]").textContent`)+".xml", long)
	b.click(".retry")
	b.see(".answer", "would be set aside again")
	b.upload(".feed input", `<a n="7"/>`)
	b.see(".answer", "Retried for all subscriptions")
	b.wantCount(".retried:not([hidden])", 1)
	b.click(".retry")
	b.see(".answer", "retried already")
	b.visit("results?subscription=echo")
	b.see(".feed", `<b n="7"/>`)
	b.click(".feed a[href^='#/results/']")
	b.see(".members", `<a n="7"/>`)
	b.visit("asides")
	b.see(".feed", "bad-time")
	b.wantCount(".retried:not([hidden])", 1)

	b.visit("subscriptions/timed")
	b.click(".tiles a[href^='#/asides']")
	b.see(".feed", "bad-time")
	if text := b.eval(`() => document.querySelector(".feed").textContent`); strings.Contains(text, "malformed") {
		b.Errorf("the causes of one subscription are %q", text)
	}
}

func TestWhoMayChange(t *testing.T) {
	t.Parallel()
	open := startRigWith(t, server.Options{HTTPHosts: []string{"events.example"}})
	locked := startRigWith(t, server.Options{HTTPToken: "sesame", HTTPHosts: []string{"events.example"}})
	const own, token = "Exmlql-Console: 1", "Authorization: Bearer sesame"
	for i, c := range []struct {
		rig     *rig
		headers []string
		want    int
	}{
		{open, []string{own}, http.StatusOK},
		{open, nil, http.StatusForbidden},
		{open, []string{own, "Origin: http://other.example"}, http.StatusForbidden},
		{open, []string{own, "Sec-Fetch-Site: same-site"}, http.StatusForbidden},
		{open, []string{own, "Host: events.example"}, http.StatusForbidden},
		{locked, []string{own}, http.StatusUnauthorized},
		{locked, []string{own, token, "Host: events.example"}, http.StatusOK},
	} {
		post := func(path, body string) int {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, c.rig.url+path, strings.NewReader(body))
			open.must(err)
			for _, header := range c.headers {
				name, value, _ := strings.Cut(header, ": ")
				request.Header.Set(name, value)
			}
			request.Host = request.Header.Get("Host")
			response, err := http.DefaultClient.Do(request)
			open.must(err)
			defer response.Body.Close()
			return response.StatusCode
		}
		name := fmt.Sprint("rule", i)
		status := post("/api/deploy", fmt.Sprintf(`{"name": %q, "query": "WHERE <a/>"}`, name))
		_, err := c.rig.api.Subscription(t.Context(), name)
		if status != c.want || (err == nil) != (c.want == http.StatusOK) {
			t.Errorf("%q gives %d, and the subscription %v; want %d", c.headers, status, err, c.want)
		}
		if status := post("/api/asides/a1/retry", ""); c.want != http.StatusOK && status != c.want {
			t.Errorf("%q gives %d for a retry, want %d", c.headers, status, c.want)
		}
	}
}
