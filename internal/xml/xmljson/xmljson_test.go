package xmljson

import (
	"encoding/json"
	"testing"
)

func TestMapping(t *testing.T) {
	var converter Converter
	for _, c := range []struct{ xml, charset, want string }{
		{`<a/>`, "", `{"a":{}}`},
		{`<a n="007" big="12345678901234567890.10">1e400</a>`, "", `{"a":{"@n":"007","@big":"12345678901234567890.10","#text":"1e400"}}`},
		{"<a>\n <b>1</b>\n</a>", "", `{"a":{"b":[{"#text":"1"}]}}`},
		{`<a b="x"><b>1</b><c/><b>2</b></a>`, "", `{"a":{"@b":"x","b":[{"#text":"1"},{"#text":"2"}],"c":[{}]}}`},
		{`<a q=" &quot;\&#9;"> x<!-- no --><![CDATA[<y>]]>&#13;&#10;</a>`, "", `{"a":{"@q":" \"\\\u0009","#text":" x<y>\u000d\n"}}`},
		{`<p>Go <b>now</b>, <b>go</b></p>`, "", `{"p":{"#text":"Go , ","b":[{"#text":"now"},{"#text":"go"}],` +
			`"#mixed":[{"text":"Go "},{"element":"b","index":0},{"text":", "},{"element":"b","index":1}]}}`},
		{`<p:a xmlns:p="urn:p" xmlns:q="urn:q" q:n="1" q:m="2" n="3" xml:lang="en"><p:b/><b/><q:b/></p:a>`, "",
			`{"a":{"#ns":"urn:p","@xmlns:q":"urn:q","@q:n":"1","@q:m":"2","@n":"3","@xml:lang":"en","b":[{},{"#ns":""},{"#ns":"urn:q"}]}}`},
		{`<!DOCTYPE a [<!ENTITY e "x"><!ATTLIST a d CDATA "y">]><a>&e;</a>`, "", `{"a":{"@d":"y","#text":"x"}}`},
		{"<a>\xe9</a>", "latin1", `{"a":{"#text":"é"}}`},
		{"<?xml version='1.0' encoding='Shift_JIS'?><a>\x93\x8c</a>", "", `{"a":{"#text":"東"}}`},
		{"\xff\xfe<\x00a\x00>\x00\xe9\x00<\x00/\x00a\x00>\x00", "", `{"a":{"#text":"é"}}`},
	} {
		got, err := converter.Append(nil, []byte(c.xml), c.charset)
		if err != nil || string(got) != c.want || !json.Valid(got) {
			t.Errorf("%q gives %s, %v\nwant %s", c.xml, got, err, c.want)
		}
	}
	if _, err := converter.Append(nil, []byte("<a>"), ""); err == nil {
		t.Error("a malformed document passed")
	}
}
