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
		return r.Route(&Document{Subject: "xml.in", XML: []byte(xml)}, time.Unix(1, 0))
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
