// Package rows makes the entries of a table from CSV and from the rows of a database. A row is <row id="7" name="…"/>.
package rows

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// Row is one entry.
type Row struct {
	Key string
	XML []byte
}

// Columns are the names of a row's attributes.
type Columns []string

// NewColumns makes a name of each heading.
func NewColumns(headings []string) (Columns, error) {
	columns := make(Columns, len(headings))
	for i, heading := range headings {
		columns[i] = Name(heading)
		if other := slices.Index(columns[:i], columns[i]); other >= 0 && columns[i] != "" {
			return nil, fmt.Errorf("columns %d and %d are both called %s; rename one", other+1, i+1, columns[i])
		}
	}
	return columns, nil
}

// Name puts one _ for each run of what cannot stand in a name, except at the ends, and one before a first digit.
func Name(heading string) string {
	isNoNamePart := func(r rune) bool { return r == utf8.RuneError || !xmlscan.IsName("_"+string(r)) }
	name := strings.Join(strings.FieldsFunc(norm.NFC.String(heading), isNoNamePart), "_")
	if strings.TrimSpace(heading) != "" && (!xmlscan.IsName(name) || name == "xmlns") {
		return "_" + name
	}
	return name
}

// Find returns the column with a heading or a name, in any case unless that leaves a choice.
func (c Columns) Find(heading string) (int, error) {
	name := Name(heading)
	i := slices.Index(c, name)
	if i < 0 {
		i = slices.IndexFunc(c, func(column string) bool { return strings.EqualFold(column, name) })
	}
	if i < 0 || name == "" {
		return 0, fmt.Errorf("there is no column %q for the key; the columns are %.200s", heading, strings.Join(c, ", "))
	}
	return i, nil
}

// XML writes a row. It leaves out the columns for which value reports false.
func (c Columns) XML(value func(column int) (string, bool)) []byte {
	xml := []byte("<row")
	for i, name := range c {
		if text, ok := value(i); ok {
			xml = append(append(append(xml, ' '), name...), `="`...)
			xml = append(xmlscan.AppendAttrText(xml, text), '"')
		}
	}
	return append(xml, "/>"...)
}
