package xmlscan

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

func TestEncodings(t *testing.T) {
	const wide = "é日😀"
	for _, test := range []struct {
		name              string
		encoding          encoding.Encoding
		declared, charset string
		text              string
	}{
		{"UTF-8 with a mark", unicode.UTF8BOM, "", "", wide},
		{"UTF-16LE with a mark", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "UTF-16", "", wide},
		{"UTF-16BE with a mark", unicode.UTF16(unicode.BigEndian, unicode.UseBOM), "", "", wide},
		{"UTF-16LE", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "", "", wide},
		{"UTF-16BE", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), "UTF-16BE", "", wide},
		{"UTF-32LE with a mark", utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), "", "", wide},
		{"UTF-32BE with a mark", utf32.UTF32(utf32.BigEndian, utf32.UseBOM), "UTF-32", "", wide},
		{"UTF-32LE", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), "", "", wide},
		{"UTF-32BE", utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), "", "", wide},
		{"UTF-8 that claims UTF-16", unicode.UTF8, "utf-16", "", wide},
		{"UTF-16 that claims UTF-8", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "utf-8", "", wide},
		{"Latin-1", charmap.ISO8859_1, "ISO-8859-1", "", "café"},
		{"Windows-1252", charmap.Windows1252, "windows-1252", "", "“5 €”"},
		{"KOI8-R", charmap.KOI8R, "koi8-r", "", "привет"},
		{"EBCDIC", charmap.CodePage037, "IBM037", "", "café"},
		{"Shift_JIS", japanese.ShiftJIS, "Shift_JIS", "", "表示ソ"},
		{"ISO-2022-JP", japanese.ISO2022JP, "ISO-2022-JP", "", "七実"},
		{"EUC-KR", korean.EUCKR, "EUC-KR", "", "한국"},
		{"GB18030", simplifiedchinese.GB18030, "GB18030", "", wide},
		{"Big5", traditionalchinese.Big5, "Big5", "", "許功蓋"},
		{"a header alone", charmap.Windows1252, "", "windows-1252", "5 €"},
		{"a header over the declaration", charmap.ISO8859_1, "UTF-8", "latin1", "café"},
		{"a mark over the header", unicode.UTF8BOM, "", "latin1", wide},
	} {
		t.Run(test.name, func(t *testing.T) {
			root, declaration := `<a b="`+test.text+`">`+test.text+`</a>`, ""
			if test.declared != "" {
				declaration = `<?xml version="1.0" encoding="` + test.declared + `"?>`
			}
			data, err := test.encoding.NewEncoder().Bytes([]byte(declaration + root))
			if err != nil {
				t.Fatal(err)
			}
			var d Document
			if err := d.Scan(data, test.charset, nil); err != nil {
				t.Fatal(err)
			}
			if got := string(d.AppendElement(nil, 0, false)); got != root || d.Value(0) != test.text || d.AttrValue(0) != test.text {
				t.Errorf("got %s, with the values %q and %q", got, d.Value(0), d.AttrValue(0))
			}
			text, err := ToUTF8(data, test.charset)
			if err != nil || !strings.HasSuffix(string(text), root) || scanned(t, string(text)).Value(0) != test.text {
				t.Errorf("as UTF-8: %q, %v", text, err)
			}
		})
	}
}

func TestLatin1AndASCIIMeanWindows1252(t *testing.T) {
	for _, label := range []string{"ISO-8859-1", "iso_8859-1", "Latin-1", "l1", "cp819", "csISOLatin1", "US-ASCII", "ascii", "ISO646-US", "csASCII"} {
		var d Document
		if err := d.Scan([]byte("<a>\x80\xE9</a>"), label, nil); err != nil || d.Value(0) != "€é" {
			t.Errorf("%s: %v", label, err)
		}
	}
}

func TestBrokenUTF16(t *testing.T) {
	for _, data := range []string{"\xFF\xFE<\x00a\x00>\x00\x00\xD8<\x00", "\xFF\xFE<\x00a\x00>\x00<"} {
		if err := refusal(t, data, "", nil); err.Column != 4 || !strings.Contains(err.Cause, "UTF-16") {
			t.Errorf("%q: %v", data, err)
		}
	}
}

func TestCharset(t *testing.T) {
	for header, want := range map[string]string{
		"": "", "text/xml": "", "text/xml;charset=Big5": "Big5", `application/soap+xml; action="x"; Charset="utf-8"`: "utf-8",
	} {
		if got := Charset(header); got != want {
			t.Errorf("%q: got %q, want %q", header, got, want)
		}
	}
}
