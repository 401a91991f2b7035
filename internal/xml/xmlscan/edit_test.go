package xmlscan

import (
	"strings"
	"testing"
)

func TestEditsKeepAllOtherBytes(t *testing.T) {
	utf16 := func(s string) string { return strings.Join(strings.Split(s, ""), "\x00") + "\x00" }
	content := func(text string) Edit { return Edit{Element: 1, Attribute: -1, Text: text} }
	removal := Edit{Element: 1, Attribute: -1, Removes: true}
	for _, c := range []struct {
		in, want string
		edits    []Edit
	}{
		{"\uFEFF<a  k = '1'>\r\n<b><![CDATA[x]]></b ><!--c--></a>\n", "\uFEFF<a  k = '&apos;'>\r\n<b>&lt;</b ><!--c--></a>\n", []Edit{content("<"), {Text: "'"}}},
		{"<a\n k='1' m=\"2\"><p:b xmlns:p='u' /></a>", "<a m=\"2\"><p:b xmlns:p='u' >x</p:b></a>", []Edit{{Removes: true}, content("x"), content("y")}},
		{"<a><b></b><b/></a>", "<a><b>x</b><b/></a>", []Edit{content("x"), content("y"), {Element: 2, Attribute: -1}}},
		{"<a><b k='1'><c/></b></a>", "<a></a>", []Edit{{Element: 1, Text: "x"}, {Element: 2, Attribute: -1, Text: "x"}, removal}},
		{"<a>]]<b/>></a>", "<a>]]<!---->></a>", []Edit{removal}},
		{"<?xml version='1.0' encoding='latin1'?><a>\xE9\x80<b/></a>", "<?xml version='1.0' encoding='latin1'?><a>\xE9\x80<b>&#252;&#8364;</b></a>", []Edit{content("ü€")}},
		{"\xFF\xFE" + utf16("<a><b>1</b></a>"), "\xFF\xFE" + utf16("<a><b>2</b></a>"), []Edit{content("2")}},
		{utf16("<a><b>1</b></a>"), utf16("<a><b>2</b></a>"), []Edit{content("2")}},
		{"<!DOCTYPE a [<!ENTITY s 'secret'><!ENTITY t 'kept'>]><a>&t;<b>&s;</b></a>", "<a>kept<b>*</b></a>", []Edit{content("*")}},
		{"<!DOCTYPE a SYSTEM 'a.dtd'><a><b/></a>", "<!DOCTYPE a SYSTEM 'a.dtd'><a></a>", []Edit{removal}},
	} {
		got, err := scanned(t, c.in).Edited([]byte(c.in), "", c.edits)
		if string(got) != c.want || err != nil {
			t.Errorf("%q gives %q, %v; want %q", c.in, got, err, c.want)
		}
	}
	if got, err := scanned(t, "<a/>").Edited([]byte("<a/>"), "", []Edit{{Attribute: -1, Removes: true}}); err == nil {
		t.Errorf("without its root it is %q", got)
	}
}
