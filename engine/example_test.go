package engine_test

import (
	"fmt"
	"log"
	"time"

	"github.com/exmlql/exmlqld/engine"
)

func Example() {
	e := engine.New(engine.Config{OnResult: func(r engine.Result) { fmt.Printf("%s %s\n", r.Subject, r.XML) }})
	query := `WHERE <order id=$id/> #O, <payment order=$id/> #P, #O ; NOT #P WITHIN 15m CONSTRUCT <unpaid id=$id/>`
	if err := e.Subscribe("unpaid", query); err != nil {
		log.Fatal(err)
	}
	now := time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	e.Publish(engine.Document{Subject: "xml.orders", XML: []byte(`<order id="42"/>`), Finish: now})
	e.Advance(now.Add(time.Hour))
	// Output: exmlql.out.unpaid <unpaid id="42"/>
}
