package eventgraph_test

import (
	"fmt"
	"log"
	"time"

	"github.com/exmlql/exmlqld/eventgraph"
)

func Example() {
	detector, err := eventgraph.NewDetector("#Order ; NOT #Payment WITHIN 15m")
	if err != nil {
		log.Fatal(err)
	}
	now := time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	for _, event := range []eventgraph.Event{
		{Block: "#Order", Key: "A7", ID: 1, Finish: now},
		{Block: "#Order", Key: "B2", ID: 2, Finish: now.Add(time.Minute)},
		{Block: "#Payment", Key: "A7", ID: 3, Finish: now.Add(5 * time.Minute)},
	} {
		if _, err := detector.Step(event); err != nil {
			log.Fatal(err)
		}
	}
	unpaid, _ := detector.Advance(now.Add(time.Hour))
	for _, d := range unpaid {
		fmt.Println(d.Key, d.Members, d.Finish.Format(time.TimeOnly))
	}
	// Output: B2 [2] 09:16:00
}
