package fsm_test

import (
	"slices"
	"testing"

	"github.com/exmlql/exmlqld/fsm"
)

func TestEqualFiltersComeAndGoByThemselves(t *testing.T) {
	filters := fsm.NewFilters()
	add := func(name, text string) {
		if err := filters.Add(name, text); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(xml string, want ...string) {
		t.Helper()
		if got, err := filters.Match(fsm.Document{XML: []byte(xml)}); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s passes %q, %v; want %q", xml, got, err, want)
		}
	}
	add("a", `WHERE <r k="1"/>`)
	add("b", `WHERE <r k="1"/>`)
	add("c", `WHERE XPATH "//r[@k > 1]"`)
	expect(`<r k="1"/>`, "a", "b")
	add("a", `WHERE <r k="2"/>`)
	expect(`<r k="1"/>`, "b")
	expect(`<r k="2"/>`, "a", "c")
	if !filters.Remove("a") || !filters.Remove("b") || filters.Remove("b") {
		t.Error("Remove does not say what was there")
	}
	add("b", `WHERE <r k="2"/>`)
	expect(`<r k="2"/>`, "b", "c")
	for _, text := range []string{`WHERE <r`, `WHERE <a/> #A, <b/> #B`, `WHERE <a/> CONSTRUCT <b/>`, `WHERE <a/>, <b/> IN TABLE t`, `WHERE <a/> ONCE PER 1s`} {
		if filters.Add("b", text) == nil {
			t.Errorf("%s is taken for a filter", text)
		}
	}
	expect(`<r k="2"/>`, "b", "c")
	if _, err := filters.Match(fsm.Document{XML: []byte("<r>")}); err == nil {
		t.Error("a malformed document gives no error")
	}
}
