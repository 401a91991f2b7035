package core

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// The first release wrote this snapshot, after one statement, of three subscriptions that store the same. Two of them
// shared a stem: b, which sums credits and debits apart, and c, which needs each pair of them.
func TestAStoredStemWhoseUsersNowNeedOtherRows(t *testing.T) {
	snapshot, err := os.ReadFile("testdata/format-1-stem.snapshot")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	e, err := Restore(snapshot, Config{OnResult: func(r Result) { got = append(got, r.Subscription+string(r.XML)) }})
	if err != nil {
		t.Fatal(err)
	}
	statement := `<s id="2"><c v="1"/><c v="2"/><d v="10"/><d v="20"/>` + strings.Repeat("<pad/>", 40) + "</s>"
	for _, xml := range []string{statement, `<all><p id="1"/><p id="2"/></all>`} {
		e.Publish(Document{Subject: "xml.in", XML: []byte(xml), Finish: time.Unix(2, 0)})
	}
	if want := []string{"a<r>-27</r>", "a<r>-27</r>", "b<r>33</r>", "b<r>33</r>", "c<r>90</r>", "c<r>90</r>"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
