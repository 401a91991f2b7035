package xpaths

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// The elements are r 0, a 1, b 2, x:a 3, c 4, a 5 and é 6.
const sample = `<?first one?><r xmlns:x="urn:p" xml:lang="en-GB">` +
	`<a k=" 1 ">one<b>2</b><![CDATA[<3]]>&amp;</a><!--note-->` +
	`<x:a x:k="4">5</x:a><?go now?>` +
	`<c xmlns="urn:p"><a>6</a></c><é>7</é></r>`

var prefixes = map[string]string{"p": "urn:p"}

func scan(t rapid.TB, xml string) *xmlscan.Document {
	t.Helper()
	d := new(xmlscan.Document)
	if err := d.Scan([]byte(xml), "", &xmlscan.Limits{}); err != nil {
		t.Fatal(err)
	}
	return d
}

func mustCompile(t testing.TB, source string) *Expr {
	t.Helper()
	x, err := Compile(source, prefixes)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return x
}

func TestSelect(t *testing.T) {
	d := scan(t, sample)
	var v Evaluator
	for source, want := range map[string][]int32{
		"//a":                            {1, 3, 5},
		"//p:a":                          {3, 5},
		"//p:*":                          {3, 4, 5},
		"//a[name()='x:a']":              {3},
		"//@k":                           {1, 3},
		"//@p:k":                         {3},
		"//é":                            {6},
		"r/a[2]":                         {3},
		"(//a)[last()]":                  {5},
		"//é | //b | //b/..":             {1, 2, 6},
		"//b/ancestor::*":                {0, 1},
		"//a/text()":                     {1, 3, 5},
		"//comment()":                    {0},
		"/":                              {0},
		"/processing-instruction()":      {0},
		"//processing-instruction('no')": nil,
		"//b[lang('en')]":                {2},
		"count(//a) = 3":                 {0},
		"count(//a) = 4":                 nil,
		"//nothing":                      nil,
	} {
		if got, err := v.Select(mustCompile(t, source), d); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s selects %v, %v; want %v", source, got, err, want)
		}
	}
}

func TestString(t *testing.T) {
	d := scan(t, sample)
	var v Evaluator
	for source, want := range map[string]string{
		".":                                 "one2<3&",
		"@k":                                " 1 ",
		"text()[2]":                         "<3&",
		"count(node())":                     "3",
		"count(../@*)":                      "1",
		"count(@k/@*)":                      "0",
		"/":                                 "one2<3&567",
		"../comment()":                      "note",
		"../processing-instruction('go')":   "now",
		"name(/processing-instruction())":   "first",
		"count(../*)":                       "4",
		"name(following-sibling::*)":        "x:a",
		"namespace-uri(../c/a)":             "urn:p",
		"sum(//p:a) div 2":                  "5.5",
		"concat(following::a, b)":           "52",
		"b = 2":                             "true",
		"substring-after(../@xml:lang,'-')": "GB",
		"//*[. > 1][not(*)]":                "2",
		"/descendant::a[3]":                 "6",
		"lower-case('É')":                   "é",
		"ends-with(., '&') and matches(b, '^[0-9]$')":      "true",
		"concat(1 div 3, ' ', -1 div 0, ' ', round(-0.5))": "0.3333333333333333 -Infinity 0",
		"count(@k/following::b)":                           "1",
		"nothing":                                          "",
	} {
		if got, err := v.String(mustCompile(t, source), d, 1); err != nil || got != want {
			t.Errorf("%s is %q, %v; want %q", source, got, err, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	for source, want := range map[string]string{
		"":                       "expected a name or an expression but found the end at character 1",
		"/r/a ]junk":             `expected an operator or the end but found "]" at character 6`,
		"1 2":                    `expected an operator or the end but found "2" at character 3`,
		"a[1":                    `expected "]" but found the end at character 4`,
		"a['b]":                  "the string at character 3 is not closed",
		"a#":                     `unexpected "#" at character 2`,
		"q:a":                    `no NAMESPACE declares the prefix "q" at character 1`,
		"f(a)":                   "unknown function f() at character 1",
		"not()":                  "the wrong number of arguments for not() at character 1",
		"up::a":                  `unknown axis "up" at character 1`,
		"a | 1":                  `"|" needs nodes on both sides at character 3`,
		"a[. = $x]":              "an XPath cannot use variables, as it does at character 7",
		strings.Repeat("(", 100): "nesting is deeper than 60 at character 61",
	} {
		if _, err := Compile(source, nil); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", source, err, want)
		}
	}
}

func TestPanicIsContained(t *testing.T) {
	d := scan(t, "<a>(</a>")
	var v Evaluator
	x := mustCompile(t, "matches(a, string(a))")
	if _, err := v.Select(x, d); err == nil || !strings.Contains(err.Error(), x.String()) {
		t.Errorf("got %v, want an error that names the expression", err)
	}
	if got, err := v.String(mustCompile(t, "."), d, 0); got != "(" || err != nil {
		t.Errorf("afterwards: %q, %v", got, err)
	}
}

func TestWorkIsBounded(t *testing.T) {
	d := scan(t, "<r>"+strings.Repeat("<a>"+strings.Repeat("x", 100)+"</a>", 5000)+"</r>")
	var v Evaluator
	if _, err := v.Select(mustCompile(t, "//a[/ = 'y']"), d); !errors.Is(err, errTooMuchWork) {
		t.Errorf("reading the whole document for each element: got %v", err)
	}
	if got, err := v.Select(mustCompile(t, "//a[contains(., 'x')]"), d); err != nil || len(got) != 5000 {
		t.Errorf("reading each element once: got %d, %v", len(got), err)
	}
}

func TestManySiblingsDoNotCostTheirSquare(t *testing.T) {
	const many = 30_000
	d := scan(t, "<r>"+strings.Repeat("\n<a><b>x</b></a>", many)+"</r>")
	for _, source := range []string{
		"//a[contains(b, 'x')]", "/r/a[not(c)]/b", "//a[b][starts-with(., 'x')]",
		"//a | //c", "//a/b[last()]", "//a[position() > 0]", "//a[following-sibling::a or preceding::b]", "//b/following::b | //a[1]",
		"//a/following-sibling::a[1] | //a[1]",
	} {
		if got, err := new(Evaluator).Select(mustCompile(t, source), d); err != nil || len(got) != many {
			t.Errorf("%s: got %d, %v", source, len(got), err)
		}
	}
}

func TestEachDocumentHasItsOwnTree(t *testing.T) {
	var documents []*xmlscan.Document
	for i := range 2 * maxTrees {
		documents = append(documents, scan(t, fmt.Sprintf("<a>%d</a>", i)))
	}
	var v Evaluator
	x := mustCompile(t, ".")
	var got, want []string
	for _, i := range []int{0, 1, 0, 2, 3, 4, 5, 6, 7, 8, 9, 1, 15, 0, 9} {
		value, _ := v.String(x, documents[i], 0)
		got, want = append(got, value), append(want, fmt.Sprint(i))
	}
	v.Reset()
	if err := documents[9].Scan([]byte("<a>again</a>"), "", &xmlscan.Limits{}); err != nil {
		t.Fatal(err)
	}
	value, _ := v.String(x, documents[9], 0)
	if got, want = append(got, value), append(want, "again"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestExpressionCanBeShared(t *testing.T) {
	x := mustCompile(t, "count((//a)[position() < last()][b or @k] | r/*[last()])")
	var group sync.WaitGroup
	for range 4 {
		d := scan(t, sample)
		group.Go(func() {
			var v Evaluator
			for range 200 {
				if got, err := v.String(x, d, 0); got != "2" || err != nil {
					t.Errorf("got %q, %v", got, err)
					return
				}
			}
		})
	}
	group.Wait()
}

func FuzzExpression(f *testing.F) {
	for _, source := range []string{"//a[@k = 1]/b", "(//p:*)[last()] | /", "substring(., 2, -1 div 0)", "following::node()[2]"} {
		f.Add(source)
	}
	d := scan(f, sample)
	f.Fuzz(func(t *testing.T, source string) {
		x, err := Compile(source, prefixes)
		if err != nil {
			return
		}
		var v Evaluator
		if elements, _ := v.Select(x, d); !slices.IsSorted(elements) {
			t.Errorf("%v is out of order", elements)
		}
	})
}
