package core

import (
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
)

func TestARouterSparesNobodyADocumentThatIsOverItsLimit(t *testing.T) {
	compiled, err := exmlql.Parse("test", []byte(`WHERE <all><n v=$x/><n v=$y/><n v=$z/></all> CONSTRUCT <sum>{$x + $y + $z}</sum>`))
	if err != nil {
		t.Fatal(err)
	}
	r := NewRouter(Share{Count: 3})
	r.Put("greedy", compiled[0])
	route := func(xml string) Route {
		route, _ := r.Route(&Document{Subject: "xml.in", XML: []byte(xml)}, time.Unix(1, 0))
		return route
	}
	if got := route("<other/>"); !got.Spares(0) || !got.Spares(1) || !got.Spares(2) {
		t.Errorf("a document that matches nothing has the route %v", got)
	}
	var rows strings.Builder
	for _, v := range "abcdefghijklmnopqrstuvwxyz" {
		rows.WriteString(`<n v="` + string(v) + `"/>`)
	}
	if got := route("<all>" + rows.String() + "</all>"); got != (Route{}) {
		t.Errorf("the route is %v", got)
	}
}

// The engine is given other XML than the router, so its results show which of the two it went by.
func TestAnEngineTakesARoutersMatches(t *testing.T) {
	const routed, given = `<a x="1" y="2"><b>r</b></a>`, `<a x="3" y="4"><b>g</b></a>`
	for _, test := range []struct {
		name, query, want string
		delay             time.Duration
	}{
		{"values", `WHERE <a x=$x y=$y/> CONSTRUCT <r>$x $y</>`, "<r>1 2</r>", 0},
		{"a block that the router has from a plan with other columns", `WHERE <c z=$z/> #C, <a x=$x y=$y/> #A, #C | #A CONSTRUCT <r>$x $y</>`, "<r>1 2</r>", 0},
		{"a miss", `WHERE <a x=$x/>, $x != 1 CONSTRUCT <r>$x</>`, "", 0},
		{"document time", `WHERE <a x=$x/> #A AT "1970-01-01T00:00:01Z" CONSTRUCT <r>$x</>`, "<r>1</r>", 0},
		{"an element, which is read when it is copied", `WHERE <a x=$x><b/> ELEMENT_AS $b</> CONSTRUCT <r x=$x>$b</>`, `<r x="1"><b>g</b></r>`, 0},
		{"a computed value, which is left to the engine", `WHERE <a x=$x/>, LET $n = $x + 1 CONSTRUCT <r>$n</>`, "<r>4</r>", 0},
		{"another arrival than the router took", `WHERE <a x=$x/> CONSTRUCT <r>$x</>`, "<r>3</r>", time.Second},
	} {
		var got string
		r, e := NewRouter(Share{Count: 2}), New(Config{OnResult: func(result Result) { got += string(result.XML) }})
		for _, text := range []string{`SUBSCRIPTION first WHERE <a x=$p y=$q/> #A, <d/> #D, #A | #D CONSTRUCT <r>$p $q</>`, "SUBSCRIPTION s " + test.query} {
			compiled, err := exmlql.Parse("test", []byte(text))
			if err != nil {
				t.Fatal(err)
			}
			r.Put(compiled[0].Name(), compiled[0])
		}
		if err := e.Subscribe("s", test.query); err != nil {
			t.Fatal(err)
		}
		now := time.Unix(1, 0)
		_, matches := r.Route(&Document{Subject: "xml.in", XML: []byte(routed)}, now)
		e.PublishMatched(Document{Subject: "xml.in", XML: []byte(given), Finish: now.Add(test.delay)}, matches)
		if e.Flush(); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
