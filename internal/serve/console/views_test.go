package console_test

import (
	"fmt"
	"html"
	"testing"
)

const (
	paidQuery = `WHERE <order id=$i/> #O, <pay id=$i/> #P, #O ; #P WITHIN 1h CONSTRUCT <paid id=$i/>`
	// markup would add elements to the page and run script, if it were ever taken for HTML.
	markup = `</pre></textarea><img class=planted src=x onerror=document.title='ran'><script class=planted>document.title='ran'</script>`
)

func TestInBrowser(t *testing.T) {
	t.Parallel()
	b := openTab(t, "sesame")
	b.subscribe("paid", paidQuery)
	b.publish(`<order id="1"/>`, `<order id="2"/>`, `<pay id="1"/>`)
	for _, step := range []func(){b.logIn, b.followSubscription, b.turnPages, b.readCatalog, b.useWorkbench, b.showMarkupAsText, b.seePartitions} {
		step()
	}
}

func (b *tab) logIn() {
	b.visit("subscriptions")
	b.enter("input[type=password]", "wrong")
	b.click("form button")
	b.see("main", "refused that token")
	b.enter("input[type=password]", "sesame")
	b.click("form button")
	b.see("#status", "live")
}

func (b *tab) followSubscription() {
	b.see("tbody", "paid", "waiting")
	b.click("tbody a")
	b.see("main", paidQuery, "Matches of #O2", "CHRONICLE")
	b.see(".pending", `i="2" waits for #P`)
	b.see(".pending .numeric", "59m") // though no document moves the engine's clock
	b.enter("input[type=search]", "i=7")
	b.see(".pending", "Nothing is waiting under that key")
	b.click(".actions a")
	b.see(".feed", `<paid id="1"/>`)
	b.publish(`<pay id="2"/>`)
	b.see(".feed article:first-child", `<paid id="2"/>`)
	b.wantCount(".feed article", 2)
}

func (b *tab) seePartitions() {
	_, err := b.api.SetPriority(b.Context(), "paid", 4)
	b.must(err)
	b.publish(`<order id="3"/>`)
	b.visit("subscriptions")
	b.see(".partitions", "1 subscription at 4")
	b.visit("subscriptions/paid")
	b.see(".tiles", "priority 4; split by $i")
	b.see(".pending", `i="3" waits for #P`)
}

func (b *tab) turnPages() {
	for i := range 55 {
		b.subscribe(fmt.Sprintf("echo%02d", i), echoQuery)
	}
	b.visit("subscriptions")
	b.see("tbody", "echo49")
	b.click(".pager button:last-child")
	b.see("tbody tr:first-child", "echo50")
	b.enter("input[type=search]", "echo3")
	b.see("tbody tr:first-child", "echo30")
	b.wantCount("tbody tr", 10)
}

func (b *tab) readCatalog() {
	b.subscribe("twin", paidQuery)
	b.visit("catalog")
	b.see("h1", "Catalog")
	b.enter("input[type=search]", "twin")
	b.see("tbody tr:first-child", "twin")
	b.click("tbody a")
	b.see("main", "Equivalentspaid")
}

func (b *tab) useWorkbench() {
	b.visit("workbench")
	b.see(".totals", "4 documents, 1 result")
	b.see(".band .name", "#O\n#P\nDetections")
	b.wantCount(".canvas .bar", 5)
	b.wantCount(".link.member", 1)
	b.wantCount(".link.spoils", 1)
	b.click(".canvas .lane-0.lost .bar")
	b.see(".detail", "is spoiled by #P of document 3")

	b.enter(".query textarea", "WHERE <order id=$i/> #O\nCONSTRUCT <é😀 a=$x/>")
	b.see(".query .problems", "2:")
	b.see(".query .wrong", "$x")
	b.enter(".query textarea", "WHERE <order><total>“1”</></> #O")
	b.see(".query .problems .warn", "quote")

	b.enter(".query textarea", "WHERE <Order id=$i/> #O")
	b.see(".inputs", "near miss")
	b.click(".canvas .miss")
	b.see(".detail", "does not match")

	b.enter(".query textarea", "WHERE <order id=$i/>")
	b.see(".totals", "4 documents, 2 results")
	b.wantCount(".canvas .item.lane-detection", 2)

	b.enter(".query textarea", paidQuery)
	b.enter(".xml textarea", `<order id="1"/><order id="2"/><pay id="1"/>`)
	b.see(".totals", "3 documents, 1 result")
	if places := b.eval(`() => new Set([...document.querySelectorAll(".canvas .bar")].map((e) => e.getAttribute("x"))).size`); places != "3" {
		b.Errorf("three documents of one instant are drawn in %s places", places)
	}

	b.visit("workbench?subscription=paid")
	b.see(".totals", "4 documents, 2 results")
	b.wantCount(".link.member", 4)
}

func (b *tab) showMarkupAsText() {
	const page = `<html xmlns:s="http://www.w3.org/2000/svg"><s:svg class="planted" onload="document.title='ran'"/><script class="planted">document.title='ran'</script></html>`
	id := html.EscapeString(markup)
	b.subscribe("marked", "// "+markup+"\nWHERE <order id=$i/> #O FORWARD #O")
	_, err := b.api.Label(b.Context(), "marked", map[string]string{"note": markup})
	b.must(err)
	b.publish(`<order id="`+id+`"><![CDATA[`+markup+`]]>`+page+`</order>`, markup)
	for _, view := range []struct{ address, selector, text string }{
		{"results", ".feed", page},
		{"asides", ".feed", markup},
		{"subscriptions/marked", ".code", markup},
		{"subscriptions/paid", ".pending", "</pre></textarea><img"},
		{"catalog/marked", ".chip", markup},
		{"subscriptions/<img class=planted src=x>", "#trouble", "<img class=planted src=x>"},
		{"workbench?subscription=marked", ".xml.editor", markup},
		{"workbench?subscription=paid", ".canvas", "</pre></textarea><"},
	} {
		b.visit(view.address)
		b.see(view.selector, view.text)
		b.wantCount(".planted", 0)
	}
	b.click(".inputs button:last-child")
	b.see(".detail", markup, page)
	b.wantCount(".planted", 0)
	if b.eval(`() => document.title`) == "ran" {
		b.Error("a document's script ran")
	}
}
