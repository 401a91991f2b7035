package rows

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/csv"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// Sheet is the content of a CSV file.
type Sheet struct {
	Rows []Row
	// Key is the column that gives the keys. It is empty if they are digests of the rows.
	Key string
	// Renamed has "heading is name" for each heading that is no name.
	Renamed []string
}

// A record is a line of a file, or several if a cell has line breaks.
type record struct {
	line  int
	cells []string
}

// ReadCSV reads a file whose first row names the columns. key is the heading of the column that gives the keys. If it is empty,
// the first column does that, provided that it tells the rows apart.
func ReadCSV(data []byte, key string) (Sheet, error) {
	text, err := decode(data)
	if err != nil {
		return Sheet{}, err
	}
	records, err := split(text)
	if err != nil {
		return Sheet{}, err
	}
	header := records[0]
	columns, err := NewColumns(header.cells)
	if err != nil {
		return Sheet{}, fmt.Errorf("line %d: %w", header.line, err)
	}
	if first := header.cells[0]; first != "" && unicode.IsDigit([]rune(first)[0]) && !strings.ContainsFunc(first, unicode.IsLetter) {
		return Sheet{}, fmt.Errorf("line %d begins with the value %.40q; the first row must name the columns", header.line, first)
	}
	// Files that were joined have the header again.
	records = slices.DeleteFunc(records, func(r record) bool { return slices.Equal(r.cells, header.cells) })
	var sheet Sheet
	for _, r := range records {
		if err := r.check(columns, header.line); err != nil {
			return Sheet{}, err
		}
		sheet.Rows = append(sheet.Rows, Row{XML: columns.XML(func(i int) (string, bool) { return r.cell(i), columns[i] != "" })})
	}
	for i, heading := range header.cells {
		if heading != columns[i] {
			sheet.Renamed = append(sheet.Renamed, fmt.Sprintf("%q is %s", heading, columns[i]))
		}
	}
	err = sheet.giveKeys(records, columns, key)
	return sheet, err
}

func (r record) cell(i int) string {
	if i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

func (r record) check(columns Columns, headerLine int) error {
	for i, cell := range r.cells {
		if cell != "" && (i >= len(columns) || columns[i] == "") {
			return fmt.Errorf("line %d has %.40q in column %d, which line %d does not name; "+
				"the first row must name every column, with no title above it, and a cell that holds the separator needs quotes", r.line, cell, i+1, headerLine)
		}
	}
	for i := len(r.cells); i < len(columns); i++ {
		if columns[i] != "" {
			return fmt.Errorf("line %d ends before the column %s; a row needs a cell for each column, even if that is empty", r.line, columns[i])
		}
	}
	return nil
}

// giveKeys also drops the rows that repeat an earlier one.
func (s *Sheet) giveKeys(records []record, columns Columns, heading string) (err error) {
	column := slices.IndexFunc(columns, func(name string) bool { return name != "" })
	if heading != "" {
		if column, err = columns.Find(heading); err != nil {
			return err
		}
	}
	s.Key = columns[column]
	firstWith := map[string]int{}
	for i := 0; i < len(records) && err == nil; i++ {
		key := records[i].cell(column)
		switch other, isTaken := firstWith[key]; {
		case key == "":
			err = fmt.Errorf("line %d has no %s, which is the key", records[i].line, s.Key)
		case isTaken && !bytes.Equal(s.Rows[i].XML, s.Rows[other].XML):
			err = fmt.Errorf("lines %d and %d differ, and both have the key %s=%.80q", records[other].line, records[i].line, s.Key, key)
		}
		s.Rows[i].Key, firstWith[key] = key, i
	}
	if err != nil && heading != "" {
		return err
	} else if err != nil {
		s.Key = ""
		for i, row := range s.Rows {
			digest := sha256.Sum256(row.XML)
			s.Rows[i].Key = hex.EncodeToString(digest[:12])
		}
	}
	seen := map[string]bool{}
	s.Rows = slices.DeleteFunc(s.Rows, func(row Row) bool {
		isRepeat := seen[row.Key]
		seen[row.Key] = true
		return isRepeat
	})
	return nil
}

// decode does not guess at a code page, as the wrong one would give names that never match.
func decode(data []byte) (string, error) {
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte("\xD0\xCF\x11\xE0")) {
		return "", errors.New(`this is a workbook, not CSV; save it as "CSV UTF-8"`)
	}
	if len(data) > 1 && data[0] != 0 && data[1] != 0 && utf8.Valid(data) { // Then zeros are a fixed-width export's padding, and not UTF-16.
		data = bytes.ReplaceAll(data, []byte{0}, nil)
	}
	text, err := xmlscan.ToUTF8(bytes.TrimSuffix(data, []byte("\x1A")), "")
	if fault, ok := errors.AsType[*xmlscan.Error](err); ok {
		return "", fmt.Errorf(`line %d is not in UTF-8 or UTF-16, so the file has another encoding, such as Windows-1252; save it as "CSV UTF-8"`, fault.Line)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n", "\uFEFF", "").Replace(string(text)), err
}

var separatorLine = regexp.MustCompile(`\A"?(?i:sep)=(.)"?[,;\t]*\n`)

// split returns the records that are not empty, of which there is at least one.
func split(text string) ([]record, error) {
	separator := findSeparator(text)
	if found := separatorLine.FindStringSubmatch(text); found != nil {
		separator, text = []rune(found[1])[0], text[len(found[0])-1:]
	}
	var records []record
	for reader := newReader(text, separator); ; {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf(`line %d: a quote is out of place or not closed; put a cell that has quotes in quotes, and write each of its own as ""`, bad.StartLine)
		} else if err != nil {
			return nil, err
		}
		for i, cell := range cells {
			cells[i] = strings.TrimSpace(cell)
		}
		if line, _ := reader.FieldPos(0); slices.ContainsFunc(cells, func(cell string) bool { return cell != "" }) {
			records = append(records, record{line, cells})
		}
	}
	if len(records) == 0 {
		return nil, errors.New("the file is empty; its first row must name the columns")
	}
	return records, nil
}

func newReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	return reader
}

// findSeparator takes the one that divides the header, and most of the first rows alike. A tie goes to the one that is rarer in text.
func findSeparator(text string) rune {
	const sample = 50
	best, bestScore := ',', 0
	for _, separator := range "\t;|," {
		reader, width, score := newReader(text, separator), 0, 0
		for range sample {
			cells, err := reader.Read()
			if err != nil {
				break
			} else if width == 0 && strings.TrimSpace(strings.Join(cells, "")) == "" {
				continue
			}
			if width = cmp.Or(width, len(cells)); width > 1 && len(cells) == width {
				score++
			}
		}
		if score > bestScore {
			best, bestScore = separator, score
		}
	}
	if bestScore == 0 { // One column, or a title, which the rows below then show up.
		for _, separator := range "\t;" {
			if strings.Count(text, string(separator)) >= strings.Count(text, "\n")/2+1 {
				return separator
			}
		}
	}
	return best
}
