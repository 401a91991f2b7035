package construct_test

import (
	"fmt"

	"github.com/exmlql/exmlqld/internal/core"
)

// Templates are built by an engine. Here the lines of an order are grouped by their product.
func Example() {
	e := core.New(core.Config{OnResult: func(r core.Result) { fmt.Printf("%s\n", r.XML) }})
	err := e.Subscribe("totals", `
		WHERE <order id=$id><line sku=$sku qty=$qty/></>
		CONSTRUCT <order id=$id>{EACH BY $sku <item sku=$sku>{sum($qty)}</>}</>`)
	if err != nil {
		fmt.Println(err)
		return
	}
	e.Publish(core.Document{Subject: "xml.orders", XML: []byte(`
		<order id="7"><line sku="nut" qty="2"/><line sku="R&amp;D" qty="1"/><line sku="nut" qty="3"/></order>`)})
	// Output:
	// <order id="7"><item sku="nut">5</item><item sku="R&amp;D">1</item></order>
}
