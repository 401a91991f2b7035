package exmlql_test

import (
	"fmt"

	"github.com/exmlql/exmlqld/exmlql"
)

func Example() {
	subscriptions, err := exmlql.Parse("unpaid.exmlql", []byte(`
WHERE <order id=$id total=$total/> #O, <payment order=$id/> #P,
      #O ; NOT #P WITHIN 15m
CONSTRUCT <unpaid id=$id/>`))
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, s := range subscriptions {
		fmt.Println(s.Name())
		for _, warning := range s.Warnings() {
			fmt.Printf("line %d: %s\n", warning.Line, warning.Message)
		}
	}
	// Output:
	// unpaid
	// line 2: $total is used only once; if that is meant, call it $_total
}

func ExampleCompiler_ParseOne() {
	var compiler exmlql.Compiler
	_, err := compiler.ParseOne("totals", `WHERE <order total=$total/> CONSTRUCT <r>$totl</>`)
	fmt.Println(err)
	// Output:
	// totals:1:42: no pattern or LET binds $totl; did you mean $total?
	//   WHERE <order total=$total/> CONSTRUCT <r>$totl</>
	//                                            ^
}

func ExampleFormat() {
	formatted, err := exmlql.Format("big.exmlql", []byte(`where <order total = $t/> #O, $t>100 // in euros
forward #O`))
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Print(string(formatted))
	// Output:
	// WHERE <order total=$t/> #O,
	//       $t > 100 // in euros
	// FORWARD #O
}
