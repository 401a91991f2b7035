package compose_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/exmlql/exmlqld/compose"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/testkit/proptest"
)

// Each place in a block has a few spellings that differ only for nil, foreign twins, dotted names or optional parts.
var blockPlaces = [][]string{
	{"<a", "<p:a", "<r/a", "<r.a", `<"r.a"`},
	{">", " k=$x>", " p:k=$x>", " k=$x?>", ` k="1">`},
	{"", "<b/>", "<b>$x</>", "<p:b>$x</>", "<b>$x</>?", `<b>""</>`, "!<b>$x</>", "<b.c>$x</>", "<b/c>$x</>", "<b><c>$x</></>"},
	{"", "<c>$x</>", "<c>$x</>?", "<c>$y</>?"},
	{"</>"},
	{"", ", <e>$x</>", ", <e>$x</>?", ", <e>$y</>?", ", NOT <e>$x</>"},
	{"", ", <b>$y</>", ", <b>$y</>?"},
	{"", `, $x = "1"`, `, $x = ""`, ", $x = $x", ", $x = $y"},
}

func randomElements(d proptest.Dice, depth int, names ...string) (xml string) {
	for range d.Between(1, 3) {
		name, content := proptest.Pick(d, names...), proptest.Pick(d, "1", "1", "2", "")
		if depth == 2 || depth == 1 && d.OneIn(3) {
			content = randomElements(d, depth-1, "b", "b", "p:b", "c", "c", "b.c")
		}
		xml += fmt.Sprintf("<%s%s>%s</%[1]s>", name, proptest.Pick(d, "", "", ` k="1"`, ` k="2" p:k="1"`, ` i:nil="true"`), content)
	}
	return xml
}

// nearBlocks returns a block called "first", and others that differ from it in a place or two.
func nearBlocks(d proptest.Dice) trial {
	x := trial{queries: map[string]string{}}
	var first []string
	for _, spellings := range blockPlaces {
		first = append(first, proptest.Pick(d, spellings[0], proptest.Pick(d, spellings...)))
	}
	for _, name := range strings.Fields("first a b c d e f g h") {
		places := slices.Clone(first)
		for i := 0; name != "first" && i < 2; i++ {
			place := d.Between(0, len(places)-1)
			places[place] = proptest.Pick(d, blockPlaces[place]...)
		}
		x.queries[name] = `NAMESPACE p = "urn:p" WHERE ` + strings.Join(places, "") + " " + onceEach
	}
	for i := range 24 {
		xml := `<r xmlns:p="urn:p" xmlns:i="http://www.w3.org/2001/XMLSchema-instance">` +
			randomElements(d, 2, "a", "a", "p:a", "r.a") + randomElements(d, 0, "e", "f") + "</r>"
		x.history = append(x.history, core.Document{Subject: "xml.in", XML: []byte(xml), Finish: epoch, Sequence: uint64(i + 1)})
	}
	return x
}

func documentsOf(results []core.Result) (all []uint64) {
	for _, r := range results {
		all = append(all, r.Members...)
	}
	return slices.Compact(all)
}

func TestBlocksAreEqualOrReusedOnlyIfTheyMatchSo(t *testing.T) {
	checkOften(t, 400, func(t *rapid.T) bool {
		x := proptest.Draw(t, "trial", nearBlocks)
		p, _ := x.catalog().Plan("first", compose.ByIndex)
		others := slices.Concat(p.Equivalents, p.Reuses)
		if len(others) == 0 {
			return false
		}
		results := x.run(t, slices.Compact(slices.Sorted(slices.Values(append(others, "first"))))...)
		want := documentsOf(results["first"])
		for _, name := range others {
			got := documentsOf(results[name])
			lacksOne := slices.ContainsFunc(want, func(document uint64) bool { return !slices.Contains(got, document) })
			if lacksOne || len(got) > len(want) && slices.Contains(p.Equivalents, name) {
				t.Fatalf("%s matches %v, and the first, which is %s, matches %v", name, got, p.Canonical, want)
			}
		}
		return results["first"] != nil
	})
}
