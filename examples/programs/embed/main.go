// Embed runs the engine inside a program, with no server. The program supplies the time.
package main

import (
	"fmt"
	"log"
	"time"

	"github.com/exmlql/exmlqld/engine"
)

const unpaid = `
WHERE <order id=$id/> #O, <payment order=$id/> #P,
      #O ; NOT #P WITHIN 15m
CONSTRUCT <unpaid id=$id/>`

func main() {
	e := engine.New(engine.Config{
		OnResult: func(r engine.Result) { fmt.Printf("%s %s\n", r.Finish.Format(time.Kitchen), r.XML) },
		OnAside:  func(a engine.Aside) { log.Printf("set aside as %s: %s", a.Reason, a.Cause) },
	})
	if err := e.Subscribe("unpaid", unpaid); err != nil {
		log.Fatal(err)
	}
	now := time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	for _, xml := range []string{`<order id="1"/>`, `<order id="2"/>`, `<payment order="1"/>`} {
		e.Publish(engine.Document{Subject: "xml.shop", XML: []byte(xml), Finish: now})
		now = now.Add(time.Minute)
	}
	e.Advance(now.Add(time.Hour))
}
