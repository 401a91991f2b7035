package patterns_test

import (
	"fmt"
	"log"

	"github.com/exmlql/exmlqld/engine"
)

// run prints what a query sends for some documents.
func run(query string, documents ...string) {
	e := engine.New(engine.Config{OnResult: func(r engine.Result) { fmt.Printf("%s %s\n", r.Subject, r.XML) }})
	if err := e.Subscribe("q", query); err != nil {
		log.Fatal(err)
	}
	for _, xml := range documents {
		e.Publish(engine.Document{Subject: "xml.in", XML: []byte(xml)})
	}
}

// A document is passed on as it is, to a subject that its content chooses.
func Example_forward() {
	run(`WHERE <order region=$region/> #O FORWARD #O TO "$region"`, `<order region="eu" id="1"/>`)
	// Output: exmlql.out.q.eu <order region="eu" id="1"/>
}

// One event releases the newest document of another kind.
func Example_trigger() {
	run(`WHERE <alarm room=$room/> #A, <photo room=$room/> #P TRIGGER #P`,
		`<photo room="hall" n="1"/>`, `<photo room="hall" n="2"/>`, `<alarm room="hall"/>`)
	// Output: exmlql.out.q <photo room="hall" n="2"/>
}

// One document becomes many.
func Example_split() {
	run(`WHERE <order><line/> ELEMENT_AS $line</> SPLIT $line`, `<order><line sku="nut"/><line sku="bolt"/></order>`)
	// Output:
	// exmlql.out.q <line sku="nut"/>
	// exmlql.out.q <line sku="bolt"/>
}

// The members of a detection become one document.
func Example_merge() {
	run(`WHERE <order id=$id/> #O, <payment id=$id/> #P, #O ; #P WITHIN 1h MERGE INTO sale`, `<order id="1"/>`, `<payment id="1"/>`)
	// Output: exmlql.out.q <sale><order id="1"/><payment id="1"/></sale>
}
