package compose_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/compose"
)

func TestDescriptionsComeFromTheOutputs(t *testing.T) {
	const pair = `WHERE <order id=$id><line/> ELEMENT_AS $l</> #O, <shop.payment order=$id/> #P, #O ; #P `
	for query, want := range map[string]string{
		pair + `CONSTRUCT <paid id=$id><lines>{EACH <item n="1">$l</>}</></>`: "exmlql.out.s paid [@id lines/item/@n lines/item]",
		pair:                                "exmlql.out.s merged [order payment]",
		pair + `MERGE #P INTO both`:         "exmlql.out.s both [payment]",
		pair + `FORWARD #O, #P TO "by.$id"`: "exmlql.out.s.> order|payment [.]",
		pair + `SPLIT $l`:                   "exmlql.out.s line [.]",
		pair + `SET seen[$id] = <x/>`:       "  []",
		`WHERE <beat host=$h/> #B, NOT #B FOR 1m BY $h`: "exmlql.out.s silence [@h]",
	} {
		s, _ := catalogOf(t, "s", query).Service("s")
		if got := fmt.Sprint(s.Location, " ", s.Type, " ", s.Payload); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
}

func TestSearch(t *testing.T) {
	c := catalogOf(t, "ab", "a ; b")
	put(t, c, compose.Service{Name: "scans", Declared: true, Location: "nats://Depot", Type: "scan", Labels: map[string]string{"team": "ops"}})
	put(t, c, compose.Service{Name: "seen", Query: "WHERE <scan/> #S, <a/> #A FORWARD #S, #A", Labels: map[string]string{"team": "web"}})
	for _, s := range []struct {
		filter      compose.Filter
		after, want string
	}{
		{compose.Filter{}, "", "ab scans seen "},
		{compose.Filter{}, "scans", "seen "},
		{compose.Filter{Type: "scan"}, "", "scans seen "},
		{compose.Filter{Words: []string{"depot"}}, "", "scans "},
		{compose.Filter{Words: []string{"<a/>", "WEB"}}, "", "seen "},
		{compose.Filter{Labels: map[string]string{"team": ""}}, "", "scans seen "},
		{compose.Filter{Labels: map[string]string{"team": "op"}}, "", ""},
	} {
		got := ""
		for service := range c.Search(s.filter, s.after) {
			got += service.Name + " "
		}
		if got != s.want {
			t.Errorf("%+v: got %q", s, got)
		}
	}
}

func TestTurtleKeepsTextAsText(t *testing.T) {
	c := compose.NewCatalog(nil)
	put(t, c, compose.Service{Name: "süd", Declared: true, Location: "x\" .\n<a> \\ \x00\r\xff", Query: expand("a{2} ; b WITHIN 1.5s"), Rate: new(1e-7)})
	var text strings.Builder
	if err := c.WriteTurtle(&text, compose.Filter{}); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"<urn:exmlql:service:s%C3%BCd> a service:Service, ev:ComplexEventService ;",
		`ev:location "x\" .\n<a> \\ \u0000\u000D` + "\ufffd\" ;",
		`ev:eventsPerSecond "1e-07"^^xsd:double`, `ev:window "PT1.5S"^^xsd:duration`, "a ev:Sequence", "ev:cardinality 2",
	} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("no %s in\n%s", want, &text)
		}
	}
}
