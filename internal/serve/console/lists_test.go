package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/input"

	"github.com/exmlql/exmlqld/client"
)

const (
	searchField = "input[type=search]"
	nextButton  = ".pager button:last-child"
	firstRow    = "tbody tr:first-child"
	longName    = "with_a_name_of_sixty_four_characters_and_no_place_to_break_it_up"
)

func TestListsInBrowser(t *testing.T) {
	t.Parallel()
	b := openTab(t, "")
	texts := map[string]string{"Paid-Orders": paidQuery, longName: `WHERE <pay by="card"/> CONSTRUCT <card/>`}
	for i := range 120 {
		texts[fmt.Sprintf("rule%03d", i)] = fmt.Sprintf(`WHERE <a to="%d" n=$n/> CONSTRUCT <b n=$n/>`, i)
	}
	_, err := b.api.SyncSubscriptions(b.Context(), texts, client.SyncOptions{})
	b.must(err)
	for n := range 60 {
		b.publish(fmt.Sprintf(`<a to="117" n="%d"/>`, n))
	}
	b.publish(`<order id="1"/>`, `<order id="2"/>`, `<pay id="1" by="card"/>`)
	for _, step := range []func(){b.findRules, b.useKeyboard, b.pageResults, b.followMembers, b.searchPending, b.fitPhone} {
		step()
	}
}

func (b *tab) findRules() {
	b.visit("subscriptions")
	b.choose("select", "matches")
	b.see(firstRow, "rule117")
	b.click("input[type=checkbox]")
	b.see(firstRow, "rule000")
	b.see(".pager", "119 subscriptions")
	b.enter(searchField, "ULE")
	b.await(`location.hash.includes("search=ULE")`)
	b.see(firstRow, "rule000")
	b.click(nextButton)
	b.see(firstRow, "rule050")
	b.await(`$("table").getBoundingClientRect().top >= 0`)

	b.reload()
	b.see(".pager", "Page 2")
	b.see(firstRow, "rule050")
	b.await(`$("select").value === "matches" && $("input[type=search]").value === "ULE" && $("input[type=checkbox]").checked`)
	b.eval(`() => history.back()`)
	b.see(firstRow, "rule000")
}

func (b *tab) useKeyboard() {
	b.visit("subscriptions")
	b.see(firstRow, "Paid-Orders")
	b.eval(`() => document.querySelector(".pager button:last-child").focus()`)
	for _, page := range []string{"Page 2", "Page 3"} {
		b.must(b.page.Keyboard.Type(input.Enter))
		b.see(".pager", page)
	}
	b.await(`document.activeElement.textContent === "Next"`)
	b.resize(1280, 900, 1)
	b.see("tbody", longName)
	b.wantNoSidewaysScroll("a long name")

	// The row under the keyboard gets new numbers and a new place, and keeps the focus.
	b.visit("subscriptions?sort=results")
	b.see(firstRow, "rule117")
	b.eval(`() => document.querySelector("[data-key=rule005] a").focus()`)
	b.publish(`<a to="5" n="1"/>`, `<a to="5" n="2"/>`)
	b.see("tbody tr:nth-child(2)", "rule005")
	b.await(`$("[data-key=rule005] [data-label=Results]").textContent === "2" && document.activeElement.matches("[data-key=rule005] a:focus-visible")`)
}

func (b *tab) pageResults() {
	b.visit("results")
	b.see("h1", "Results")
	b.enter(searchField, "ULE")
	b.see(".remark", "rule000", "rule117", "95 others")
	b.enter(searchField, "ULE11")
	b.see(".remark", "rule110", "rule119")
	b.see(".feed article:first-child", `<b n="59"/>`)
	b.click(nextButton)
	b.see(".feed article:first-child", `<b n="9"/>`)
	b.await(`$(".feed").getBoundingClientRect().top >= 0 && document.activeElement.textContent === "Older"`)
	b.reload()
	b.see(".feed article:last-child", `<b n="0"/>`)
	b.wantCount(".feed article", 10)
	b.enter(searchField, "nobody")
	b.see(".feed", "No subscription has that in its name")
}

func (b *tab) followMembers() {
	b.publish(`<pay id="2"/>`) // The explanation is of the one before this.
	b.visit("results?subscription=paid")
	b.see(".feed article:first-child", `<paid id="2"/>`)
	b.click(".feed article:last-child a[href^='#/results/']")
	b.see(".members", `<order id="1"/>`, `<pay id="1" by="card"/>`)
	b.see(".detail", "is detected by #O ; #P", `<paid id="1"/>`)
	b.wantCount(".members article", 2)
	b.wantCount(".link.member", 2)
}

func (b *tab) searchPending() {
	var orders strings.Builder
	for i := range 30_000 {
		fmt.Fprintf(&orders, `<order id="%d"/>`, i)
	}
	b.publish("<day>" + orders.String() + "</day>")
	b.visit("subscriptions/Paid-Orders")
	b.see(".pending", `i="49"`)
	b.enter(searchField, "29999")
	b.see(".pending", `i="29999" waits`)
	b.wantCount(".pending tbody tr", 1)
	b.enter(searchField, "x=5")
	b.see(".pending", "$x is no key")
	b.wantCount(".pending tbody tr", 0)
}

func (b *tab) fitPhone() {
	b.publish("<broken>")
	b.resize(390, 800, 1)
	for _, view := range [][2]string{
		{"subscriptions", "rule000"}, {"subscriptions/rule117", "Nothing is waiting"}, {"results", "member"}, {"asides", "log entry"},
		{"results?subscription=sixty", "Results of " + longName}, {"catalog", "rule000"}, {"workbench", "4 documents"},
	} {
		b.visit(view[0])
		b.see("main", view[1])
		b.wantNoSidewaysScroll(view[0])
	}
}

func (b *tab) wantNoSidewaysScroll(what string) {
	b.Helper()
	const tooWide = `() => [...document.querySelectorAll("html, .card")].filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.innerText.slice(0, 40)).join()`
	if wide := b.eval(tooWide); wide != "" {
		b.Errorf("%s scrolls sideways at %q", what, wide)
	}
}
