package site

import (
	"testing"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/site/placement"
)

// A site sends a document on if it passes a block's filter, or another that covers that one.
func TestFiltersPassWhatTheirBlocksMatch(t *testing.T) {
	patterns := []string{
		`<a/>`, `<p:a/>`, `<a k="1"/>`, `<a p:k="2"/>`, `<p:a k="2"/>`, `<a><b>"1"</></>`, `<a><b>"2"</></>`, `<a><p:b>"2"</></>`,
		`<p:a><b>"2"</></>`, `<a><b>$v</></>`, `<a><b>$v</></>, $v > 0`, `<a><b>""</></>`, `<a.b/>`, `<b/>`, `<"a.b"/>`, `<a><b.c/></>`,
		`<a><b/></>`, `<a k="2"/>`, `<a/>, <z/>?`, `<a><b>$v</>? <c>$v</>?</>, $v = 1`,
	}
	documents := []string{
		`<a k="1" p:k="2"/>`, `<a p:k="2"/>`, `<a k="1"/><p:a k="2"/>`, `<a><b>1</b><p:b>2</p:b></a>`, `<a><p:b>2</p:b></a>`,
		`<a/><p:a><b>2</b></p:a>`, `<a><b i:nil="1"/><c>1</c></a>`, `<a><b/></a>`, `<a.b/>`, `<a><b.c/></a>`,
	}
	const prefix = `NAMESPACE p = "urn:p" WHERE `
	var filters []placement.Filter
	for _, pattern := range patterns {
		s, err := compile("q", prefix+pattern)
		if err != nil {
			t.Fatal(err)
		}
		own, _ := decompose(s)
		filters = append(filters, own[0])
	}
	for i, pattern := range patterns {
		matched := false
		for _, document := range documents {
			if !matches(t, prefix+pattern, document) {
				continue
			}
			matched = true
			for _, wide := range filters {
				if s, _ := compileFilter(wide); wide.Covers(filters[i]) && !matches(t, s.Text, document) {
					t.Errorf("%s matches %s, which %s does not pass", pattern, document, describe(wide))
				}
			}
		}
		if !matched {
			t.Errorf("%s matches no document", pattern)
		}
	}
}

func matches(t *testing.T, query, content string) (found bool) {
	t.Helper()
	e := core.New(core.Config{OnResult: func(core.Result) { found = true }})
	if err := e.Subscribe("q", query); err != nil {
		t.Fatal(err)
	}
	e.Publish(core.Document{Subject: "xml.in", XML: []byte(`<r xmlns:p="urn:p" xmlns:i="http://www.w3.org/2001/XMLSchema-instance">` + content + "</r>")})
	return found
}
