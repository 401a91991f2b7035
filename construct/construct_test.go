package construct_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
)

// run gives documents to a query, and returns its results and then the causes of what it set aside.
func run(t *testing.T, limits core.Limits, query string, documents ...string) (results []core.Result, causes []string) {
	t.Helper()
	e := core.New(core.Config{
		Limits:   limits,
		OnResult: func(r core.Result) { results = append(results, r) },
		OnAside:  func(a core.Aside) { causes = append(causes, a.Cause) },
	})
	if err := e.PutEntry("names", "all", []byte(`<t><n k="1">one</n><n k="2">two</n></t>`)); err != nil {
		t.Fatal(err)
	}
	if err := e.Subscribe("q", query); err != nil {
		t.Fatal(err)
	}
	for i, xml := range documents {
		e.Publish(core.Document{Subject: "xml.in", XML: []byte(xml), Finish: time.Unix(int64(i), 0)})
	}
	return results, causes
}

func want(t *testing.T, wanted, query string, documents ...string) {
	t.Helper()
	results, causes := run(t, core.Limits{}, query, documents...)
	var got []string
	for _, r := range results {
		got = append(got, string(r.XML))
	}
	if got := strings.Join(append(got, causes...), " | "); got != wanted {
		t.Errorf("%s\n got: %s\nwant: %s", query, got, wanted)
	}
}

func TestRepetition(t *testing.T) {
	const order = `<o id="7"><l k="1" q="5"/><l k="2" q="6"/><l k="1" q="5"/><t>x</t><t>y</t></o>`
	for template, wanted := range map[string]string{
		`<r id=$id/>`:                            `<r id="7"/>`,
		`<r k=$k/>`:                              `<r k="1"/> | <r k="2"/> | <r k="1"/>`,
		`<r><t>$t</></>`:                         `<r><t>x</t></r> | <r><t>y</t></r>`,
		`<r>{EACH <l>$k</>}{EACH $t}</>`:         `<r><l>1</l><l>2</l><l>1</l>xy</r>`,
		`<r>{EACH BY $k <l q=$q>$q</>}</>`:       `<r><l q="5">55</l><l q="6">6</l></r>`,
		`<r><l ID=L($k)>{sum($q)}</></>`:         `<r><l ID="L(1)">10</l><l ID="L(2)">6</l></r>`,
		`<r ID=R($k)><k>$k</><t>$t</></>`:        `<r ID="R(1)"><k>1</k><t>x</t><t>y</t></r> | <r ID="R(2)"><k>2</k><t>x</t><t>y</t></r>`,
		`<r id=R($t)/>`:                          `<r id="R(x)"/> | <r id="R(y)"/>`,
		`<r>{EACH <t>$t{EACH BY $k <k/>}</>}</>`: `<r><t>x<k/><k/></t><t>y<k/><k/></t></r>`,
		`$t`:                                     `<result>x</result> | <result>y</result>`,
		`{EACH $t}`:                              `<result>xy</result>`,
		`{sum($q)}`:                              `<result>16</result>`,
		`"text"`:                                 `<result>text</result>`,
	} {
		want(t, wanted, `WHERE <o id=$id><l k=$k q=$q/><t>$t</></> CONSTRUCT `+template, order)
	}
	want(t, `<r k="1" n="2"/> | <r k="2" n="1"/>`, `WHERE <l k=$k q=$q/> BY $k CONSTRUCT <r k=$k n={count($q)}/>`, order)
}

func TestMissingValues(t *testing.T) {
	for template, wanted := range map[string]string{
		`<r a=$no b="$no" c="[$no]">$no</>`:       `<r c="[]"/>`,
		`<r><a>label $no</><b/></>`:               `<r><b/></r>`,
		`<r><a k=$no><b>$yes</><c>$no</></></>`:   `<r><a><b>1</b></a></r>`,
		`<r><list>{EACH <a>$no</>}</></>`:         `<r><list/></r>`,
		`<r><a>$empty</></>`:                      `<r><a/></r>`,
		`<r><a>{xpath($e, ".")}</><p:b>$no</></>`: `<r/>`,
		`$e`: ``,
	} {
		want(t, wanted, `NAMESPACE p = "u" WHERE <a yes=$yes empty=$empty no=$no?><e/> ELEMENT_AS $e?</> CONSTRUCT `+template, `<a yes="1" empty=""/>`)
	}
}

func TestWhiteSpaceAndEscapes(t *testing.T) {
	for template, wanted := range map[string]string{
		"<r>\n  a  $v\n  <b/>\n</>":         `<r>a  &lt;&amp;"<b/></r>`,
		`<r>$n $n{$n} <b/> {EACH $n} $n</>`: `<r>1 11<b/>11</r>`,
		`<r>&#32;&#123;<![CDATA[ $n ]]></>`: `<r> { $n </r>`,
		`<r>$n<!-- c -->$n costs $ 5</>`:    `<r>11 costs $ 5</r>`,
		`<r a="x""y $v" b='it''s'/>`:        `<r a="x&quot;y &lt;&amp;&quot;" b="it's"/>`,
		`<r a=F($list, $n)/>`:               `<r a="F(a\,b\\,1)"/>`,
		`<$tag n=$n>$n</>`:                  `<t n="1">1</t>`,
		`<$n/>`:                             `the tag "1" is not an XML name`,
	} {
		want(t, wanted, `WHERE <a v=$v n=$n list=$list tag=$tag/> CONSTRUCT `+template, `<a v='&lt;&amp;"' n="1" list="a,b\" tag="t"/>`)
	}
}

func TestNamespaces(t *testing.T) {
	for output, wanted := range map[string]string{
		`CONSTRUCT <p:r><p:a p:k="1"/></>`:            `<p:r xmlns:p="urn:p"><p:a p:k="1"/></p:r>`,
		`CONSTRUCT <r><p:a/><b p:k="1"/></>`:          `<r><p:a xmlns:p="urn:p"/><b xmlns:p="urn:p" p:k="1"/></r>`,
		`CONSTRUCT <p:r xmlns:p="own"><p:a/>{f()}</>`: `<p:r xmlns:p="own"><p:a/><p:f xmlns:p="urn:p"/></p:r>`,
		`CONSTRUCT <r xml:lang="en"/>`:                `<r xml:lang="en"/>`,
		`CONSTRUCT <r xmlns="urn:r">$e</>`:            `<r xmlns="urn:r"><a xmlns=""/></r>`,
		`CONSTRUCT <r p:k="1" same:k="2"/>`:           `the attributes p:k and same:k are the same one`,
		`MERGE INTO p:all`:                            `<p:all xmlns:p="urn:p"><a/></p:all>`,
	} {
		want(t, wanted, `NAMESPACE p = "urn:p" NAMESPACE same = "urn:p" FUNCTION f() WHERE 1 = 1 CONSTRUCT <p:f/> END
			WHERE <a/> ELEMENT_AS $e `+output, `<a/>`)
	}
}

// Each template is built from a stored event, so it has only what the plan said to keep.
func TestSubqueriesAndCopies(t *testing.T) {
	const functions = `
		FUNCTION lines($in, $least) WHERE <l k=$k/> IN $in, $k >= $least CONSTRUCT {named($k)} END
		FUNCTION named($k) WHERE <n k=$k>$name</> IN TABLE names CONSTRUCT <n>$name</> END `
	for template, wanted := range map[string]string{
		`$e`:        `<o><l k="2"/> <l k="1">x</l></o>`,
		`<r>$c</>`:  `<r><l k="2"/> <l k="1">x</l></r>`,
		`<r a=$c/>`: `<r a="x"/>`,

		`<r site={xpath($e, "../@site")}>{xpath($e, "count(l)")}</>`:            `<r site="s">2</r>`,
		`<r>{WHERE <l k=$k/> IN $c ORDER-BY $k CONSTRUCT <k>$k</>}</>`:          `<r><k>1</k><k>2</k></r>`,
		`<r>{WHERE <l k=$k/> IN $e CONSTRUCT {sum($k)}}</>`:                     `<r>3</r>`,
		`<r>{WHERE <l k=$id/> ELEMENT_AS $l IN $e CONSTRUCT $l}</>`:             `<r><l k="1">x</l></r>`,
		`<r>{WHERE <l k=$k/> IN $e CONSTRUCT {xpath($k, "/*/@site")}}</>`:       `<r>ss</r>`,
		`<r>{WHERE <l k=$k/> IN $e, NOT <l k=$k>x</> IN $e CONSTRUCT $k}</>`:    `<r>2</r>`,
		`<r><w>{WHERE <none/> IN $e CONSTRUCT <found/>}</></>`:                  `<r><w/></r>`,
		`<r>{WHERE LET $p IN split("b a"), LET $u = upper($p) CONSTRUCT $u}</>`: `<r>BA</r>`,
		`<r><a>{lines($e, 1)}</><b>{lines($c, $id + 1)}</></>`:                  `<r><a><n>two</n><n>one</n></a><b><n>two</n></b></r>`,
	} {
		want(t, wanted, functions+`WHERE <o>$c</> ELEMENT_AS $e #O, <go id=$id/> #G, #O ; #G CONSTRUCT `+template,
			`<batch site="s"><o><l k="2"/> <l k="1">x</l></o></batch>`, `<go id="1"/>`)
	}
}

func TestDocumentIsNotStoredForXPath(t *testing.T) {
	e := core.New(core.Config{})
	if err := e.Subscribe("q", `WHERE <o/> ELEMENT_AS $e #O, <go/> #G, #O ; #G CONSTRUCT <r site={xpath($e, "../@site")}>$e</>`); err != nil {
		t.Fatal(err)
	}
	e.Publish(core.Document{Subject: "xml.in", XML: fmt.Appendf(nil, `<batch site="s"><o/>%s</batch>`, strings.Repeat("<pad/>", 10_000))})
	if stats := e.Stats(); stats.Stored != 1 || stats.StoredBytes > 1000 {
		t.Errorf("%d occurrences take %d bytes", stats.Stored, stats.StoredBytes)
	}
}

func TestSubject(t *testing.T) {
	results, _ := run(t, core.Limits{}, `WHERE <a v=$v e=$e no=$no?/> CONSTRUCT <r/> TO "x.$v.$e.$no.n{1 / 2}"`, `<a v="a.b *é" e=""/>`)
	if wanted := "exmlql.out.q.x.a%2Eb%20%2A%C3%A9._._.n0%2E5"; len(results) != 1 || results[0].Subject != wanted {
		t.Errorf("got %+v, want the subject %s", results, wanted)
	}
}

func TestResultSizeOnBothSides(t *testing.T) {
	limits := core.Limits{ResultBytes: len("<r>fits</r>")}
	results, causes := run(t, limits, `WHERE <v>$v</> SPLIT <r>$v</>`, `<a><v>large</v><v>fits</v></a>`)
	if len(results) != 1 || string(results[0].XML) != "<r>fits</r>" || len(causes) != 1 {
		t.Errorf("got %+v and %q, want the smaller result and one refusal", results, causes)
	}
}
