package compose_test

import (
	"fmt"
	"log"

	"github.com/exmlql/exmlqld/compose"
)

func Example() {
	catalog := compose.NewCatalog(nil)
	for name, query := range map[string]string{
		"paid":    `WHERE <order id=$id/> #O, <payment order=$id/> #P, #O ; #P`,
		"shipped": `WHERE <order id=$n/> #A, <payment order=$n/> #B, <parcel order=$n/> #C, #A ; #B ; #C`,
	} {
		if err := catalog.Put(compose.Service{Name: name, Query: query}); err != nil {
			log.Fatal(err)
		}
	}
	plan, _ := catalog.Plan("shipped", compose.ByIndex)
	fmt.Println(plan.Canonical)
	fmt.Println(plan.Reuses, plan.Composition.Pattern)
	// Output:
	// <order id=$k1/> ; <payment order=$k1/> ; <parcel order=$k1/>
	// [paid] @paid ; <parcel order=$k1/>
}
