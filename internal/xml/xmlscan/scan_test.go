package xmlscan

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// tokens lists a document's elements, attributes and text, with names as {uri}local.
func tokens(d *Document) (list []string) {
	d.Walk(func(token Token) {
		switch e := token.Element; token.Kind {
		case Start:
			list = append(list, "<"+qualified(d.URI(e), d.Local(e)))
			for a := d.Elements[e].Attr; a < d.Elements[e].AttrEnd; a++ {
				list = append(list, "@"+qualified(d.AttrURI(a), d.AttrLocal(a))+"="+d.AttrText(a))
			}
		case End:
			list = append(list, ">")
		case Text:
			list = appendText(list, token.Text)
		}
	})
	return list
}

func qualified(uri, local string) string {
	if uri == "" {
		return local
	}
	return "{" + uri + "}" + local
}

func appendText(list []string, text string) []string {
	switch last := len(list) - 1; {
	case text == "":
		return list
	case last >= 0 && list[last][0] == '"':
		list[last] += text
		return list
	}
	return append(list, `"`+text)
}

func refusal(t *testing.T, data, charset string, limits *Limits) *Error {
	t.Helper()
	var d Document
	err, ok := errors.AsType[*Error](d.Scan([]byte(data), charset, limits))
	if !ok {
		t.Fatalf("%.80q was accepted", data)
	}
	if len(d.Elements) > 0 {
		t.Errorf("%.80q left elements behind", data)
	}
	return err
}

var readable = []struct{ name, xml, want string }{
	{"either quote", `<a b='"' c="'"/>`, `<a|@b="|@c='|>`},
	{"space in tags", "<a\r\n\tb = '1'\n></a\n>", `<a|@b=1|>`},
	{"line ends", "<a>1\r\n2\r3\n4&#13;</a>", "<a|\"1\n2\n3\n4\r|>"},
	{"space in a value", "<a b='1\r\n2\t3&#9;4'/>", "<a|@b=1 2 3\t4|>"},
	{"references", `<a>&lt;&gt;&amp;&quot;&apos;&#65;&#x1F600;</a>`, `<a|"<>&"'A😀|>`},
	{"blank lines first", "\n\n<?xml version='1.0'?><a/>", `<a|>`},
	{"markup anywhere", `<!--1--><?p?><a>x<!--<b>-->y<?q <b>?><![CDATA[<b>&]]]>z</a><!--2--><?r?>`, `<a|"xy<b>&]z|>`},
	{"version 1.1", "<?xml version='1.1'?><a>1\u00852\u20283</a>", "<a|\"1\n2\n3|>"},
	{"names", `<données a.b-c_1="" 名="x"/>`, `<données|@a.b-c_1=|@名=x|>`},

	{"default namespace", `<a xmlns="u" b=""><c xmlns=""/><d/></a>`, `<{u}a|@b=|<c|>|<{u}d|>|>`},
	{"rebound prefix", `<p:a xmlns:p="u"><p:b p:c="" xmlns:p="v"/><p:d/></p:a>`, `<{u}a|<{v}b|@{v}c=|>|<{u}d|>|>`},
	{"xml prefix", `<a xml:lang="en"/>`, `<a|@{http://www.w3.org/XML/1998/namespace}lang=en|>`},

	{"entity", `<!DOCTYPE a [<!ENTITY e "x&f;"><!ENTITY f "y">]><a b="&e;">&e;</a>`, `<a|@b=xy|"xy|>`},
	{"entity with markup", `<!DOCTYPE a [<!ENTITY e "<b c='1'>&#38;lt;</b>">]><a>&e;</a>`, `<a|<b|@c=1|"<|>|>`},
	{"entity with a quote", `<!DOCTYPE a [<!ENTITY e '"'>]><a b="&e;"/>`, `<a|@b="|>`},
	{"first declaration wins", `<!DOCTYPE a [<!ENTITY e "1"><!ENTITY e "2">]><a>&e;</a>`, `<a|"1|>`},
	{"parameter entity", `<!DOCTYPE a [<!ENTITY % p "<!ENTITY e 'x'>">%p;]><a>&e;</a>`, `<a|"x|>`},
	{"defaults", `<!DOCTYPE a [<!ATTLIST a b CDATA "1" c CDATA "2" d CDATA #IMPLIED>]><a c="3"/>`, `<a|@c=3|@b=1|>`},
	{"default that is a namespace", `<!DOCTYPE a [<!ATTLIST a xmlns CDATA #FIXED "u">]><a/>`, `<{u}a|>`},
	{"tokens", `<!DOCTYPE a [<!ATTLIST a b NMTOKENS #IMPLIED>]><a b=" x   y "/>`, `<a|@b=x y|>`},
	{"other declarations", `<!DOCTYPE a [<!ELEMENT a (#PCDATA|b)*><!NOTATION n SYSTEM "]>"><!--]>--><?p ]>?>]><a/>`, `<a|>`},
	{"external subset", `<!DOCTYPE a PUBLIC "-//X//Y" "absent.dtd"><a/>`, `<a|>`},
	{"HTML's entities", `<!DOCTYPE a SYSTEM "a.dtd"><a b="&euro;">caf&eacute;<![CDATA[&eacute;]]></a>`, `<a|@b=€|"café&eacute;|>`},
	{"HTML's entities among others", `<!DOCTYPE a SYSTEM "a.dtd" [<!ENTITY e "&pound;"><!ENTITY yen "Y">]><a b="&e;&yen;">&e;&yen;</a>`, `<a|@b=£Y|"£Y|>`},
	{"zeros at the end", "<a/>\n\x00\x00\r\n\x00", `<a|>`},
	{"a zero after UTF-16", "\xFF\xFE<\x00a\x00/\x00>\x00\x00", `<a|>`},
	{"U+FFFD in UTF-16", "\xFF\xFE<\x00a\x00>\x00\xFD\xFF<\x00/\x00a\x00>\x00", "<a|\"\uFFFD|>"},
	{"a gap in Windows-1252", "<?xml version='1.0' encoding='latin1'?><a>\x81</a>", "<a|\"\uFFFD|>"},
}

func TestReads(t *testing.T) {
	var d Document // shared, so that what one document leaves behind would show in the next
	for _, test := range slices.Concat(readable, readable) {
		if err := d.Scan([]byte(test.xml), "", nil); err != nil {
			t.Errorf("%s: %v", test.name, err)
		} else if got := strings.Join(tokens(&d), "|"); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestControlCharactersAreReplacedAndCounted(t *testing.T) {
	const root = "<a b='\x02&#x1F;'>\x1B&#8;<![CDATA[\x0C]]><c>1</c></a>"
	const want = "<a b='\uFFFD\uFFFD'>\uFFFD\uFFFD<![CDATA[\uFFFD]]><c>1</c></a>"
	for _, prolog := range []string{"", "<?xml version='1.1'?>", `<!DOCTYPE a [<!ENTITY e "">]>`} {
		d := scanned(t, prolog+root)
		copied := strings.ReplaceAll(string(d.AppendElement(nil, 0, false)), `"`, "'")
		if copied != want || d.Controls != 5 || d.Value(0) != "\uFFFD\uFFFD\uFFFD1" || d.AttrValue(0) != "\uFFFD\uFFFD" {
			t.Errorf("%s: %d in %q", prolog, d.Controls, copied)
		}
	}
	if text, err := ToUTF8([]byte("<a>\x1B[2J</a>\x00"), ""); string(text) != "<a>\uFFFD[2J</a>" || err != nil {
		t.Errorf("as UTF-8: %q, %v", text, err)
	}
}

func TestControlCharactersInMarkupRefuseNothing(t *testing.T) {
	const prolog = "<!--\x01--><?p \x02?><!DOCTYPE a [<!--\x03--><!ENTITY e '\x04'><!ATTLIST a b CDATA '\x05'>]>"
	d := scanned(t, prolog+"<a>&e;<!--\x06--><?p \x07?></a><!--\x08-->")
	if got := string(d.AppendElement(nil, 0, false)); got != "<a b=\"\uFFFD\">\uFFFD<!--\uFFFD--><?p \uFFFD?></a>" {
		t.Errorf("got %q", got)
	}
}

func TestExternalEntitiesAreNotOpened(t *testing.T) {
	secret := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(secret, []byte("content"), 0o600); err != nil {
		t.Fatal(err)
	}
	d := scanned(t, `<!DOCTYPE a [<!ENTITY e SYSTEM "`+secret+`">]><a>[&e;]</a>`)
	if got := d.Value(0); got != "[]" {
		t.Errorf("got %q", got)
	}
}

func TestValuesAreTrimmedAndComposed(t *testing.T) {
	d := scanned(t, "<a b=' e\u0301 '>\n e<c>\u0301</c> \u00a0\n</a>")
	if got := d.AttrValue(0); got != "é" {
		t.Errorf("the attribute is %q", got)
	}
	if got := d.Value(0); got != "é \u00a0" {
		t.Errorf("the element is %q", got)
	}
}

func TestCopiesCarryTheirNamespaces(t *testing.T) {
	const xsi = ` xmlns:xsi="` + schemaInstanceNamespace + `"`
	for _, test := range []struct{ xml, want string }{
		{`<a xmlns="u" xmlns:p="v"><b/></a>`, `<b xmlns="u"/>`},
		{`<a xmlns:p="u" xmlns:q="v"><b><c p:d=""/></b></a>`, `<b xmlns:p="u"><c p:d=""/></b>`},
		{`<a xmlns:p="u"><p:b xmlns:p="v"/></a>`, `<p:b xmlns:p="v"/>`},
		{`<a` + xsi + ` xmlns:t="u"><b xsi:type="t:T"/></a>`, `<b` + xsi + ` xmlns:t="u" xsi:type="t:T"/>`},
		{`<a xmlns:s="u"><code>s:Client</code></a>`, `<code xmlns:s="u">s:Client</code>`},
		{`<!DOCTYPE a [<!ENTITY e "x">]><a><b>&e;</b></a>`, `<b>x</b>`},
	} {
		if got := string(scanned(t, test.xml).AppendElement(nil, 1, false)); got != test.want {
			t.Errorf("%s: got %s, want %s", test.xml, got, test.want)
		}
	}
	if got := string(scanned(t, `<a/>`).AppendElement(nil, 0, true)); got != `<a xmlns=""/>` {
		t.Errorf("under a default namespace: got %s", got)
	}
}

var malformed = []struct{ xml, place, cause string }{
	{"", "1:1", "the document is empty"},
	{"<!--x-->", "1:9", "no root element"},
	{`{"a": "<b/>"}`, "1:1", "this is JSON"},
	{`"<a/>"`, "1:1", "quoted JSON string"},
	{"&lt;a/&gt;", "1:1", "escaped XML"},
	{"<!doctype html>\n<html><body><br></body></html>", "1:1", "an HTML page"},
	{"<html>\n<hr></html>", "2:5", "an HTML page"},
	{"<a>\r\n <b>\r\n</a>", "3:1", "</a> does not match <b> of line 2"},
	{"<a>\n<b>é", "2:5", "ends before <b> of line 2 is closed"},
	{"<a/><b/>", "1:5", "second root"},
	{"\n</a>", "2:1", "closes no element"},
	{"<a/>x", "1:5", "nothing after the root"},
	{"<a>é & b</a>", "1:6", "write &amp;"},
	{"<a>&nbsp;</a>", "1:4", "undeclared entity &nbsp;"},
	{"<a>&#0;</a>", "1:4", "not allowed in XML"},
	{"<a>&#xD800;</a>", "1:4", "not allowed in XML"},
	{"<a>\x00</a>", "1:4", "U+0000"},
	{"<a>\x01&#2;</b>", "1:9", "does not match"},
	{"<a\x01/>", "1:3", "U+0001"},
	{"<a/>\x00<b/>", "1:5", "U+0000"},
	{`<!DOCTYPE a [<!ENTITY e "">]><a>&nbsp;</a>`, "1:33", "undeclared entity &nbsp;"},
	{`<!DOCTYPE a SYSTEM "a.dtd"><a>&own;</a>`, "1:31", "never read"},
	{"<30>Mar  4 09:00:00 box: <a/>", "1:1", "--framing syslog"},
	{"<a/>\n]]>]]>", "2:1", "--framing netconf"},
	{"\n#4\n<a/>\n##\n", "2:1", "--framing netconf"},
	{"<a>]]></a>", "1:4", "]]> is not allowed"},
	{"<a><!-- -- --></a>", "1:9", "-- is not allowed"},
	{"<a><![CDATA[</a>", "1:4", "never closed"},
	{"<a b=1/>", "1:6", "quote"},
	{"<a b=“1”/>", "1:6", "“"},
	{"<a b='<'/>", "1:7", "write &lt;"},
	{"<a b='1' b='2'/>", "1:10", "given twice"},
	{`<a xmlns:p="u" xmlns:q="u" p:b="" q:b=""/>`, "1:35", "same namespace"},
	{"<a><p:b/></a>", "1:5", "undeclared prefix p"},
	{`<a><b xmlns:p="u"/><c p:d=""/></a>`, "1:23", "undeclared prefix p"},
	{`<a xmlns:p=""/>`, "1:4", "empty namespace"},
	{`<a:b:c xmlns:a="u"/>`, "1:2", "colon"},
	{`<!--x--><?xml version="1.0"?><a/>`, "1:9", "only at the start"},
	{`<?xml version="1.0" encoding="klingon"?><a/>`, "1:31", `unknown encoding "klingon"`},
	{"<a>caf\xe9 au lait</a>", "1:7", "not valid in the encoding UTF-8"},
	{`<?xml version="1.0" encoding="Big5"?>    <a>` + "\xFF</a>", "1:45", "not valid in the encoding Big5"},
	{`<!DOCTYPE a [<!ENTITY e "&e;">]><a>&e;</a>`, "1:36", "refers to itself"},
	{`<!DOCTYPE a [<!ENTITY e "<b>">]><a>&e;</b></a>`, "1:36", "not closed"},
	{`<!DOCTYPE a SYSTEM "a.dtd"><a>&e;</a>`, "1:31", "never read"},
	{"<!DOCTYPE a [<!ENTITY e 'a long text'>]>\n<a>&e;&e;</b>", "2:10", "does not match"},
}

func TestRefusals(t *testing.T) {
	for _, test := range malformed {
		err := refusal(t, test.xml, "", nil)
		if fmt.Sprint(err.Line, ":", err.Column) != test.place || !strings.Contains(err.Cause, test.cause) || err.Limit {
			t.Errorf("%q: got %v, want %s and %q", test.xml, err, test.place, test.cause)
		}
	}
}

func TestScanDoesNotAllocate(t *testing.T) {
	var d Document
	data := []byte(`<?xml version="1.0"?><a xmlns="u" xmlns:p="v"><p:b c="&amp;">é</p:b></a>`)
	if n := testing.AllocsPerRun(10, func() { _ = d.Scan(data, "", nil) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}
