package construct_test

import (
	"fmt"
	"log"

	"github.com/exmlql/exmlqld/construct"
)

func Example() {
	template, err := construct.Parse(`<order id=$id>{EACH BY $sku <item sku=$sku>{sum($qty)}</>}</>`, "id", "sku", "qty")
	if err != nil {
		log.Fatal(err)
	}
	instances, err := template.Execute(construct.Values{"id": "7"},
		construct.Values{"sku": "nut", "qty": "2"},
		construct.Values{"sku": "R&D", "qty": "1"},
		construct.Values{"sku": "nut", "qty": "2"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", instances[0])
	// Output: <order id="7"><item sku="nut">4</item><item sku="R&amp;D">1</item></order>
}
