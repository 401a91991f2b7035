package corpus

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"html"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// DefaultSubject is the subject of a document whose stamp gives none.
const DefaultSubject = "xml.in"

// StartHeader is the message header that gives a document's start.
const StartHeader = "Exmlql-Start"

const (
	stampOpening = "<?exmlql"
	headerPrefix = "header-"
	whiteSpace   = " \t\r\n"
)

// Stamp is what <?exmlql …?> says of the document after it. What it leaves out is zero.
type Stamp struct {
	Subject       string
	Start, Finish time.Time
	Header        map[string][]string
	Table         TableStamp
	// Outage may be set to the last that a server had before the document.
	Outage *Outage
}

// Outage is a time in which a server could take nothing, and the grace after it.
type Outage struct {
	From, Until time.Time
	Grace       time.Duration
}

func parseOutage(text []byte) (o *Outage, err error) {
	parts := bytes.Fields(text)
	if len(parts) != 3 {
		return nil, errors.New("want two times and a grace, with spaces between them")
	}
	o = new(Outage)
	var errs [3]error
	o.From, errs[0] = parseTime(parts[0])
	o.Until, errs[1] = parseTime(parts[1])
	o.Grace, errs[2] = time.ParseDuration(string(parts[2]))
	return o, cmp.Or(errs[:]...)
}

// A TableStamp with a Name says that the document is no event, but an entry of that table.
type TableStamp struct {
	Name, Key string
	// Change is empty to store the document. With any other, the document means nothing.
	Change string
}

// The changes to a table.
const (
	DeleteEntry = "delete"
	ClearTable  = "clear"
)

// SetDefaults fills in what s leaves out, given the finish of the document before.
// With no start it stays an instant, even if an engine raises its finish.
func (s *Stamp) SetDefaults(previous time.Time) {
	if s.Subject == "" {
		s.Subject = DefaultSubject
	}
	if s.Finish.IsZero() {
		s.Finish = previous
	}
}

// stampParser remembers subjects, so that the usual stamp costs no allocation.
type stampParser struct {
	subjects map[string]string
}

// parse adds the attributes in body to s.
func (p *stampParser) parse(s *Stamp, body []byte) error {
	s.Header = maps.Clone(s.Header)
	for len(trimLeftSpace(body)) > 0 {
		name, value, rest, ok := cutAttribute(body)
		if !ok {
			return fmt.Errorf(`want name="value", found %.40q`, bytes.TrimSpace(body))
		}
		if bytes.IndexByte(value, '&') >= 0 {
			value = []byte(reference.ReplaceAllStringFunc(string(value), html.UnescapeString))
		}
		if err := p.set(s, name, value); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		body = rest
	}
	if s.Table.Name == "" && s.Table != (TableStamp{}) {
		return errors.New("key and change go with table")
	}
	return nil
}

var reference = regexp.MustCompile(`&(amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);`)

func (p *stampParser) set(s *Stamp, name, value []byte) (err error) {
	switch string(name) {
	case "subject":
		s.Subject, err = p.subject(value)
		return err
	case "start":
		s.Start, err = parseTime(value)
		return err
	case "finish":
		s.Finish, err = parseTime(value)
		return err
	case "outage":
		s.Outage, err = parseOutage(value)
		return err
	case "table":
		s.Table.Name = string(value)
		return nil
	case "key":
		s.Table.Key = string(value)
		return nil
	case "change":
		if s.Table.Change = string(value); s.Table.Change != DeleteEntry && s.Table.Change != ClearTable {
			return errors.New("want delete or clear")
		}
		return nil
	}
	header, ok := strings.CutPrefix(string(name), headerPrefix)
	if !ok || header == "" {
		return errors.New("a stamp has only subject, start, finish, outage and header-NAME, and for a table's entry table, key and change")
	}
	if s.Header == nil {
		s.Header = map[string][]string{}
	}
	s.Header[header] = append(slices.Clip(s.Header[header]), string(value))
	if header == StartHeader && s.Start.IsZero() {
		s.Start, err = parseTime(value)
	}
	return err
}

func (p *stampParser) subject(text []byte) (string, error) {
	const maxSubjects = 1024
	if subject, ok := p.subjects[string(text)]; ok {
		return subject, nil
	}
	subject := string(text)
	if err := CheckSubject(subject); err != nil {
		return "", err
	}
	if p.subjects == nil || len(p.subjects) == maxSubjects {
		p.subjects = map[string]string{}
	}
	p.subjects[subject] = subject
	return subject, nil
}

// CheckSubject says why a document cannot have the subject, or returns nil.
func CheckSubject(subject string) error {
	for token := range strings.SplitSeq(subject, ".") {
		if token == "" || token == "*" || token == ">" || strings.ContainsAny(token, whiteSpace) {
			return fmt.Errorf("%.80q is no subject; write words joined by dots, with no spaces or wildcards", subject)
		}
	}
	return nil
}

// cutAttribute takes name="value" from the front of text.
func cutAttribute(text []byte) (name, value, rest []byte, ok bool) {
	name, rest, _ = bytes.Cut(text, []byte("="))
	name, rest = bytes.TrimSpace(name), trimLeftSpace(rest)
	if len(name) == 0 || len(rest) == 0 || rest[0] != '"' && rest[0] != '\'' {
		return nil, nil, nil, false
	}
	value, rest, ok = bytes.Cut(rest[1:], rest[:1])
	return name, value, rest, ok
}

func trimLeftSpace(text []byte) []byte {
	for len(text) > 0 && classes[text[0]]&space != 0 {
		text = text[1:]
	}
	return text
}
