package fsm_test

import (
	"fmt"
	"log"

	"github.com/exmlql/exmlqld/fsm"
)

func Example() {
	filters := fsm.NewFilters()
	for name, text := range map[string]string{
		"large":  `WHERE <order><total>$t</></>, $t > 100`,
		"french": `WHERE <order country="FR"/>`,
		"rush":   `WHERE <order><rush/></> IN "xml.orders.>"`,
	} {
		if err := filters.Add(name, text); err != nil {
			log.Fatal(err)
		}
	}
	order := fsm.Document{Subject: "xml.orders.eu", XML: []byte(`<order country="FR"><total>250</total></order>`)}
	fmt.Println(filters.Match(order))
	filters.Remove("large")
	fmt.Println(filters.Match(order))
	// Output:
	// [french large] <nil>
	// [french] <nil>
}
