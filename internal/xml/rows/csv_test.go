package rows

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func describe(sheet Sheet) (text string) {
	for _, row := range sheet.Rows {
		if sheet.Key != "" {
			text += row.Key
		}
		text += string(row.XML)
	}
	return text
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "id,name\n7,\"Zoë, \"\"Z\"\" <&>\"\n008,\n"
	const want = `7<row id="7" name="Zoë, &quot;Z&quot; &lt;&amp;&gt;"/>008<row id="008" name=""/>`
	semicolons := "id;name\n7;\"Zoë, \"\"Z\"\" <&>\"\n008;"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(semicolons, ";", "\t"))
	for _, file := range []string{
		clean, semicolons, wide, "\uFEFF" + clean, "sep=;\r\n" + semicolons, clean + "\x1a", strings.ReplaceAll(clean, "008", "008\x00\x00"), clean + "\uFEFF" + clean,
		strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"), strings.ReplaceAll(clean, "\n", ",,\n,,,\n\n"),
		"\n;\n" + semicolons, " id , name\n 7, \"Zoë, \"\"Z\"\" <&>\"\n008 , \n",
	} {
		if sheet, err := ReadCSV([]byte(file), ""); err != nil || describe(sheet) != want {
			t.Errorf("%q gives %s, %v", file, describe(sheet), err)
		}
	}
}

func TestNamesAndKeys(t *testing.T) {
	for _, c := range []struct{ file, key, want string }{
		{"Customer ID,Limit (€),2024,a:b,xmlns,#\n1,2,3,4,5,6", "", `1<row Customer_ID="1" Limit_€="2" _2024="3" a_b="4" _xmlns="5" _="6"/>`},
		{"land,IBAN no\nUK,a\nUK,b\nUK,a", "", `<row land="UK" IBAN_no="a"/><row land="UK" IBAN_no="b"/>`},
		{"land,IBAN no\nUK,a\nUK,b", "iban no", `a<row land="UK" IBAN_no="a"/>b<row land="UK" IBAN_no="b"/>`},
		{"name, first;limit\nDoe, J;1,5", "", `Doe, J<row name_first="Doe, J" limit="1,5"/>`},
		{"ip\n10.0.0.1", "", `10.0.0.1<row ip="10.0.0.1"/>`},
		{"id,name\n", "", ``},
	} {
		if sheet, err := ReadCSV([]byte(c.file), c.key); err != nil || describe(sheet) != c.want {
			t.Errorf("%q gives %s, %v", c.file, describe(sheet), err)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for _, c := range []struct{ file, key, want string }{
		{"id,name\n1,Zo\xeb\n", "", "line 2 is not in UTF-8"},
		{"PK\x03\x04", "", "workbook"},
		{"\n,\n", "", "empty"},
		{"Customers\nid;name\n1;a\n", "", "no title above"},
		{"Customers,\nid,name\n1,a\n", "", "no title above"},
		{"1,a\n2,b\n", "", "must name the columns"},
		{"id,name\n1,a\n2\n", "", "line 3 ends before the column name"},
		{"id,name\n1,\"a\n2,b\n", "", "line 2: a quote"},
		{"a b,a_b\n", "", "columns 1 and 2 are both called a_b"},
		{"id,name\n1,a\n1,b\n", "id", `lines 2 and 3 differ, and both have the key id="1"`},
		{"id,name\n,a\n", "id", "line 2 has no id"},
		{"id,name\n1,a\n", "no", "the columns are id, name"},
	} {
		if _, err := ReadCSV([]byte(c.file), c.key); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q gives %v, want %s", c.file, err, c.want)
		}
	}
}
