package patterns

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/exmlql/exmlqld/construct"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// subjectAndEdits returns where a FORWARD sends, and the edits of every FORWARD that sends there, as a document goes only once.
func (s *Sender) subjectAndEdits(c *clause, rows []event.Row) (to []byte, edits []plan.Edit) {
	to = s.subject(c, rows)
	if len(s.outputs.edited) == 0 {
		return to, nil
	}
	to = bytes.Clone(to)
	for _, other := range s.outputs.clauses {
		if other == c || other.Edits != nil && bytes.Equal(s.subject(other, rows), to) {
			edits = append(edits, other.Edits...)
		}
	}
	return to, edits
}

// edited returns a document with some changes. It matches the blocks again, because a document
// goes only once, and so must also be changed in the rows that belong to other detections, or to none.
func (s *Sender) edited(wanted []plan.Edit, d *event.Occurrence, source *event.Source) ([]byte, error) {
	var edits []xmlscan.Edit
	rowsOf, room := map[int][]event.Row{}, s.MaxBytes
	for _, edit := range wanted {
		rows, isKnown := rowsOf[edit.Block]
		if !isKnown {
			var err error
			rows, err = s.matcher.Rows(s.outputs.edited[edit.Block], source)
			if err != nil {
				return nil, err
			}
			rowsOf[edit.Block] = rows
		}
		for _, row := range rows {
			if row[edit.Var].Missing() {
				continue
			}
			change, err := s.change(edit, row, d, source)
			if err != nil {
				return nil, fmt.Errorf("the document is not forwarded, as %s %w", s.outputs.plan.Vars[edit.Var].Name, err)
			}
			edits, room = append(edits, change), room-len(change.Text)
			if room < 0 {
				return nil, construct.ErrTooLarge
			}
		}
	}
	if edits == nil {
		return source.Bytes, nil
	}
	return s.graph.Arena.Tree(source).Edited(source.Bytes, source.Charset, edits)
}

func (s *Sender) change(edit plan.Edit, row event.Row, d *event.Occurrence, source *event.Source) (xmlscan.Edit, error) {
	cell := &row[edit.Var]
	if cell.Ref == nil || cell.Ref.Source != source {
		return xmlscan.Edit{}, errors.New("was found outside it")
	}
	change := xmlscan.Edit{Element: cell.Ref.Element, Attribute: cell.Attribute()}
	if edit.With == nil {
		change.Removes = cell.Ref.Form != event.AsContent
		return change, nil
	}
	joined := s.graph.Arena.Copy(d.Rows[0])
	for _, v := range edit.Own {
		joined[v] = row[v]
	}
	text := s.graph.Eval.Value(edit.With, joined, d.Rows)
	if text.IsMissing() {
		return change, errors.New("has no replacement: the value after WITH is missing")
	}
	change.Text = text.String()
	return change, nil
}
