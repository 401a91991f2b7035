package corpus

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestStampsSurviveWriting(t *testing.T) {
	stamp := Stamp{
		Subject: `xml.a&"?>é`, Start: time.Unix(1, 5).UTC(), Finish: time.Unix(90, 0).UTC(),
		Header: map[string][]string{"Note": {"<?a?> &amp;\t'", "second"}, "Empty": {""}},
	}
	var text []byte
	for _, xml := range sound {
		text = Append(Append(text, stamp, []byte(xml)), Stamp{}, []byte("<plain/>"))
	}
	documents, err := ReadAll("f", text)
	if err != nil || len(documents) != 2*len(sound) {
		t.Fatalf("%d documents, %v", len(documents), err)
	}
	for i, xml := range sound {
		if d := documents[2*i]; string(d.XML) != xml || !reflect.DeepEqual(d.Stamp, stamp) {
			t.Errorf("got %+v on %q, want %q", d.Stamp, d.XML, xml)
		}
		if d := documents[2*i+1]; !reflect.DeepEqual(d.Stamp, Stamp{}) {
			t.Errorf("a stamp reached the next document: %+v", d.Stamp)
		}
	}
}

func TestAStampMayFollowTheDeclaration(t *testing.T) {
	documents, err := ReadAll("f", []byte(`<?xml version="1.0"?><?exmlql subject="x"?><a/>`))
	if err != nil || len(documents) != 1 || documents[0].Subject != "x" {
		t.Errorf("got %+v, %v", documents, err)
	}
}

func TestABadStampRefusesOnlyItsDocument(t *testing.T) {
	for stamp, cause := range map[string]string{
		`<?exmlql finish="noon"?>`:                 `finish: "noon" is no time`,
		`<?exmlql finish="9999-01-01T00:00:00Z"?>`: `finish: "9999-01-01T00:00:00Z" is outside`,
		`<?exmlql subject="a.*"?>`:                 `subject: "a.*" is no subject`,
		`<?exmlql finnish="1s"?>`:                  `finnish: a stamp has only`,
		`<?exmlql finish=1s?>`:                     `want name="value"`,
		`<?exmlql finish="1s">`:                    `it must end with "?>"`,
	} {
		checkSplit(t, "<a/>\n"+stamp+"<b/>\n<c/>", Options{}, "<a/>", "! f:2:1: bad stamp: "+cause, "<c/>")
	}
}

func TestParseTime(t *testing.T) {
	for text, want := range map[string]string{
		"0s": "1970-01-01T00:00:00Z", "1.5d": "1970-01-02T12:00:00Z", "1d1h1m0.5s": "1970-01-02T01:01:00.5Z",
		"2026-03-01T10:00:00+01:00": "2026-03-01T09:00:00Z",
		"":                          "", "5": "", "-5s": "", "d": "", "1h1d": "", "999999d": "", "2026-03-01": "",
	} {
		got, err := ParseTime(text)
		if want == "" && (err == nil || !strings.Contains(err.Error(), "is no time")) || want != "" && got.UTC().Format(time.RFC3339Nano) != want {
			t.Errorf("%q: got %v and %v, want %q", text, got, err, want)
		}
	}
}
