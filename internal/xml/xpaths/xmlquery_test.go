package xpaths

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/antchfx/xmlquery"
	"pgregory.net/rapid"

	"github.com/exmlql/exmlqld/internal/testkit/proptest"
)

// The generators keep to what xmlquery gets right: it has faults with blank
// text, CDATA and processing instructions, and another rule for prefixes.
func TestAgainstXmlquery(t *testing.T) {
	var tried, selected int
	proptest.Check(t, 1000, func(t *rapid.T) {
		document := proptest.Draw(t, "document", func(d proptest.Dice) string { return generateElement(d, 3, new(int)) })
		source := proptest.Draw(t, "path", generatePath)
		tree, err := xmlquery.Parse(strings.NewReader(document))
		if err != nil {
			t.Fatal(err)
		}
		var want []int32
		for _, node := range xmlquery.Find(tree, source) {
			for node.Type != xmlquery.ElementNode && node.Parent != nil {
				node = node.Parent
			}
			number, _ := strconv.Atoi(node.SelectAttr("n"))
			want = append(want, int32(number))
		}
		slices.Sort(want)
		want = slices.Compact(want)

		x, err := Compile(source, nil)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := new(Evaluator).Select(x, scan(t, document)); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
		tried++
		selected += min(len(want), 1)
	})
	if !t.Failed() && 3*selected < tried {
		t.Errorf("only %d of %d paths selected anything", selected, tried)
	}
}

// generateElement numbers the elements from 0, in the attribute n.
func generateElement(d proptest.Dice, depth int, count *int) string {
	name := proptest.Pick(d, "a", "b")
	text := fmt.Sprintf(`<%s n="%d"%s>`, name, *count, proptest.Pick(d, "", ` k="1"`, ` k="2"`))
	*count++
	for range d.Between(1, 4) {
		if depth > 0 && !d.OneIn(3) {
			text += generateElement(d, depth-1, count)
		} else {
			text += proptest.Pick(d, "1", "2", "&lt;", "<!--c-->")
		}
	}
	return text + "</" + name + ">"
}

func generatePath(d proptest.Dice) string {
	path := "//" + proptest.Pick(d, "a", "b", "*") + generatePredicate(d)
	for range d.Between(0, 2) {
		axis := proptest.Pick(d, "/", "/", "//", "/parent::", "/ancestor::", "/following-sibling::", "/preceding-sibling::", "/following::")
		path += axis + proptest.Pick(d, "a", "b", "*") + generatePredicate(d)
	}
	return path + proptest.Pick(d, "", "", "/@k", "/text()", "/comment()", " | //b[@k=2]")
}

func generatePredicate(d proptest.Dice) string {
	if d.OneIn(2) {
		return ""
	}
	return proptest.Pick(d, "[1]", "[2]", "[last()]", "[@k]", "[@k=1]", "[a]", "[not(b)]", "[.>1]",
		"[contains(., '<')]", "[text()='1']", "[count(*)>1]", "[@k=*/@k]", "[a or @k=2]")
}
