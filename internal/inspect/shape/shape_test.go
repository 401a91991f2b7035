package shape_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/exmlql/exmlqld/engine"
	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/inspect/shape"
)

// run takes the shape of some documents, and returns it with what it sends for them.
func run(t *testing.T, documents ...string) (query, results string) {
	var survey shape.Survey
	reader := corpus.NewReader([]corpus.Source{corpus.Bytes("in", []byte(strings.Join(documents, "\n")))}, corpus.Options{})
	survey.Read(reader, func(fault *corpus.Error) { t.Error(fault) })
	text, err := survey.Query()
	if err != nil {
		t.Fatal(err)
	}
	if strings.ContainsFunc(string(text), func(r rune) bool { return !unicode.IsPrint(r) && r != '\n' }) {
		t.Errorf("it cannot be printed safely: %q", text)
	}
	subscriptions, err := exmlql.Parse("shape", text)
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	var sent []string
	e := engine.New(engine.Config{
		OnResult: func(r engine.Result) { sent = append(sent, string(r.XML)) },
		OnAside:  func(a engine.Aside) { t.Errorf("%s in\n%s", a.Cause, text) },
	})
	for _, s := range subscriptions {
		if err := e.Add(s); err != nil || len(s.Warnings()) > 0 {
			t.Errorf("%v, %v in\n%s", err, s.Warnings(), text)
		}
	}
	for _, xml := range documents {
		e.Publish(engine.Document{Subject: "xml.in", XML: []byte(xml), Finish: time.Unix(1, 0)})
	}
	if len(sent) != len(documents) {
		t.Errorf("%d documents give %d results with\n%s", len(documents), len(sent), text)
	}
	return string(text), strings.Join(sent, "\n")
}

func TestEveryValueComesOut(t *testing.T) {
	t.Parallel()
	for name, documents := range map[string][]string{
		"optional":   {`<a k="V1"><b>V2</b></a>`, `<a><c m="V3"><d>V4</d></c></a>`, `<a><c/></a>`, `<a/>`},
		"lists":      {`<a><x>V1</x><x>V2</x><g><y k="V3"><z>V4</z><z>V5</z></y><y/></g></a>`, `<a/>`},
		"roots":      {`<a>V1</a>`, `<A>V2</A>`, `<a.b k="V3"/>`, `<a-b>V4</a-b>`, `<_/>`, `<é>V5</é>`},
		"names":      {`<r ID="V1" id="V2" a.b="V3"><PID.3>V4</PID.3><a.b>V5</a.b><a><b>V6</b></a><WHERE>V7</WHERE><名·前>V8</名·前><_1>V9</_1></r>`},
		"namespaces": {`<r xmlns="u" xmlns:p="v'&quot;" xml:lang="V1" p:k="V2" k="V3"><p:l.m>V4</p:l.m><l.m>V5</l.m><l.m xmlns="">V6</l.m><p:only>V7</p:only></r>`},
		"comments":   {`<r k="V1 --&gt; &lt;!--"><v>V2-->-</v><w>V3&#10;// &#x9b;2J&#x202e;"{$x}</w><x>V4--</x></r>`},
		"mixed":      {`<r><p>V1 <b>V2</b></p><q>V3</q></r>`, `<r><q><i>V4</i><i>V5</i><j/><j/></q></r>`},
		"nil":        {`<r xmlns:i="http://www.w3.org/2001/XMLSchema-instance"><n i:nil="true"/><m>V1</m></r>`},
	} {
		t.Run(name, func(t *testing.T) {
			query, results := run(t, documents...)
			for i := range 10 {
				if value := fmt.Sprint("V", i); strings.Contains(strings.Join(documents, ""), value) && !strings.Contains(results, value) {
					t.Errorf("%s is not in\n%s\nfrom\n%s", value, results, query)
				}
			}
		})
	}
}

func TestLargeDocuments(t *testing.T) {
	t.Parallel()
	var names strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&names, "<n%d>1</n%[1]d>", i)
	}
	for want, xml := range map[string]string{
		"has more than is shown":     "<r>" + names.String() + "</r>",
		"$d</> <!-- has more":        strings.Repeat("<d>", 300) + strings.Repeat("</d>", 300),
		"10001 x in one document":    "<r>" + strings.Repeat("<x>1</x>", 10_001) + "</r>",
		"{WHERE <y>$y</> IN $in_r <": "<r>" + strings.Repeat("<x>1</x><y>2</y>", 2000) + "</r>",
	} {
		if query, _ := run(t, xml); !strings.Contains(query, want) {
			t.Errorf("%q is not in\n%.2000s", want, query)
		}
	}
}
