package placement_test

import (
	"fmt"

	"github.com/exmlql/exmlqld/internal/site/placement"
)

// A site asks a neighbour only for what that has advertised, and for nothing twice.
func ExampleForward() {
	above := func(element string, value float64) placement.Filter {
		return placement.Filter{Element: element, Tests: []placement.Test{{Path: "@value", Low: &placement.Bound{Value: value, Open: true}}}}
	}
	wanted := []placement.Filter{above("temp", 25), above("temp", 10), above("humid", 80)}
	fmt.Println(placement.Forward(wanted, []placement.Advertisement{{Subject: "xml.rooms", Element: "temp"}}))
	// Output: [<temp>, @value > 10]
}

// A detector moves toward the link that brings most of its input.
func Example() {
	springs := placement.Springs{
		Links:     []string{"plant", "office"},
		Detectors: []placement.Detector{{Name: "climate", Results: 50, Stored: 2000}},
		Flows: []placement.Flow{
			{From: "plant", Rate: 9000, Readers: []string{"climate"}},
			{From: "office", Rate: 1000, Readers: []string{"climate"}},
		},
		Friction: placement.DefaultFriction,
	}
	for _, move := range springs.Relax() {
		fmt.Printf("%v to %s: saves %.0f B/s and adds %.0f\n", move.Detectors, move.Toward, move.Selectivity, move.Tension)
	}
	// Output: [climate] to plant: saves 9000 B/s and adds 1050
}
