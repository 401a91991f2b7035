package console_test

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/proto"

	"github.com/exmlql/exmlqld/compose"
	"github.com/exmlql/exmlqld/examples"
)

var screenshots = flag.String("screenshots", "", "write a picture of each view, light, dark and narrow, to this `folder`")

const unpaidQuery = `// A large order that is not paid within a quarter of an hour.
SUBSCRIPTION unpaid
WHERE <order id=$id><total>$total</></> #Order,
      <payment order=$id/> #Payment,
      $total > 100,
      #Order ; NOT #Payment WITHIN 15m
CONSTRUCT <unpaid id=$id total=$total/>`

// TestScreenshots makes pictures to look at. docs/console.png is its workbench-light.png, made small with pngquant.
func TestScreenshots(t *testing.T) {
	if *screenshots == "" {
		t.Skip("it needs -screenshots")
	}
	b := openTab(t, "")
	b.addExamples()
	b.visit("subscriptions")
	b.trade(12 * time.Second)
	b.shoot("subscriptions")
	b.visit("subscriptions/paid")
	b.trade(4 * time.Second)
	b.shoot("subscription")
	for _, view := range [][3]string{{"results", "results", "member"}, {"asides", "asides", "log entry"}, {"catalog", "catalog", "team=depot"}, {"reuse", "catalog/shipped", "Reuse plan"}} {
		b.visit(view[1])
		b.see("main", view[2])
		b.shoot(view[0])
	}
	b.visit("results?subscription=paid")
	b.click(".about a[href^='#/results/']")
	b.see(".detail", "sends a result")
	b.shoot("result")
	b.visit("workbench")
	b.see(".totals", "4 documents")
	for example, lane := range map[string]string{"sensors/footage": "#Smoke", "logons/guessed": "#Failure"} {
		b.choose("select", example)
		b.see(".canvas", lane)
		b.shoot(path.Base(example))
	}
	b.enter(".query textarea", strings.Replace(unpaidQuery, "15m", "15", 1))
	b.see(".totals", "not run")
	b.shoot("mistake")
	documents, err := os.ReadFile("testdata/orders.xml")
	b.must(err)
	b.enter(".xml textarea", string(documents))
	b.enter(".query textarea", unpaidQuery)
	b.see(".totals", "11 documents, 2 results")
	b.resize(1280, 862, 1.5)
	b.click(".canvas .item.lane-detection .bar")
	b.eval(`() => document.querySelector(".xml .scroller").scrollTo(0, 0)`)
	b.eval(`() => { document.documentElement.style.scrollbarWidth = "none" }`)
	b.resize(1280, 864, 1.5)
	b.shoot("workbench")
	b.visit("workbench?subscription=paid")
	b.see(".totals", "50 documents")
	b.shoot("recent")
	b.enter(".query textarea", paidQuery)
	b.click(".deploy")
	b.see("dialog", "Would replace")
	b.shoot("deploy")
	b.click("dialog header button")
	b.click(".start")
	b.shoot("start")
	b.click("dialog header button")
	b.eval(`() => dispatchEvent(new Event("locked"))`)
	b.shoot("login")
}

func (b *tab) addExamples() {
	files, _ := fs.Glob(examples.Files, "*/*.exmlql")
	for _, file := range files {
		text, _ := examples.Files.ReadFile(file)
		b.subscribe(strings.TrimSuffix(path.Base(file), ".exmlql"), string(text))
	}
	const blocks = "WHERE <order id=$id/> #O, <payment order=$id/> #P,"
	b.subscribe("settled", blocks+"\n      #O ; #P WITHIN 1h\nCONSTRUCT <settled id=$id/>")
	b.subscribe("shipped", blocks+" <parcel order=$id/> #S,\n      (#O ; #P WITHIN 1h) ; #S WITHIN 2d\nCONSTRUCT <shipped id=$id/>")
	_, err := b.api.DeclareService(b.Context(), compose.Service{
		Name: "parcels", Location: "nats://depot.example:4222/parcels", Type: "parcel", Rate: new(20.0), Labels: map[string]string{"team": "depot"},
	})
	b.must(err)
	b.publish("<order id=\"7\">\n  <total>12.00</totl>\n</order>", `<order id="8" placed="yesterday"><total>5</total></order>`, `<note>Fish & chips</note>`)
}

// trade sends orders, and payments for most of them, at a rate that varies.
func (b *tab) trade(duration time.Duration) {
	for n, end := 0, time.Now().Add(duration); time.Now().Before(end); n++ {
		now := time.Now().UTC().Format(time.RFC3339)
		b.publish(fmt.Sprintf(`<order id="%d" placed="%s"><customer country="DE"/><total>%d</total></order>`, n, now, n*37%1300))
		if n%20 > 0 {
			b.publish(fmt.Sprintf(`<payment order="%d" booked="%s"><amount>1300</amount></payment>`, n, now))
		}
		time.Sleep(time.Duration(5+n%70) * time.Millisecond)
	}
}

// shoot takes the page as it is, in the dark, and on a phone.
func (b *tab) shoot(name string) {
	take := func(scheme, suffix string) {
		b.must(proto.EmulationSetEmulatedMedia{Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}.Call(b.page))
		picture, err := b.page.Screenshot(false, nil)
		b.must(err)
		b.must(os.WriteFile(filepath.Join(*screenshots, name+"-"+suffix+".png"), picture, 0o600))
	}
	take("dark", "dark")
	take("light", "light")
	b.resize(390, 1100, 1)
	take("light", "phone")
	b.resize(1360, 900, 1)
}
