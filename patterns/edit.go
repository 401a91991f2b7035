package patterns

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/exmlql/exmlqld/construct"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/match"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

type edit struct {
	plan.Edit
	// matched gives the rows that the query has, and reach also those that its conditions turn down.
	matched, reach *match.Block
}

// subjectAndEdits returns where an output sends, and the edits of every output that sends there, as a document goes only once.
func (s *Sender) subjectAndEdits(c *clause, rows []event.Row) (to []byte, edits []*edit) {
	to = s.subject(c, rows)
	if !s.outputs.hasEdits {
		return to, nil
	}
	to = bytes.Clone(to)
	for _, other := range s.outputs.clauses {
		if other == c || other.edits != nil && bytes.Equal(s.subject(other, rows), to) {
			edits = append(edits, other.edits...)
		}
	}
	return to, edits
}

// edited returns a document with some changes. It matches the blocks again, because the whole document
// goes, and so must also be changed in the rows that belong to other detections, or to none.
func (s *Sender) edited(wanted []*edit, d *event.Occurrence, source *event.Source) ([]byte, error) {
	var edits []xmlscan.Edit
	room := s.MaxBytes
	for _, e := range wanted {
		rows, err := s.rowsToEdit(e, d, source)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			change, err := s.change(e, row, d, source)
			if err != nil {
				return nil, fmt.Errorf("the document is not forwarded, as %s %w", s.outputs.plan.Vars[e.Var].Name, err)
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

// rowsToEdit returns one row for each node that e changes, joined with the detection's first. A row that the query has goes before others.
func (s *Sender) rowsToEdit(e *edit, d *event.Occurrence, source *event.Source) (chosen []event.Row, _ error) {
	isChosen := map[uint64]bool{}
	for _, block := range []*match.Block{e.matched, e.reach} {
		rows, err := s.matcher.Rows(block, source)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			cell := row[e.Var]
			if cell.Missing() || isChosen[cell.Node] {
				continue
			}
			joined := s.graph.Arena.Copy(d.Rows[0])
			joined[e.Var] = cell
			for _, v := range e.Own {
				joined[v] = row[v]
			}
			if e.If == nil || s.graph.Eval.True(e.If, joined, d.Rows) {
				chosen, isChosen[cell.Node] = append(chosen, joined), true
			}
		}
	}
	return chosen, nil
}

func (s *Sender) change(e *edit, row event.Row, d *event.Occurrence, source *event.Source) (xmlscan.Edit, error) {
	cell := &row[e.Var]
	if cell.Ref == nil || cell.Ref.Source != source {
		return xmlscan.Edit{}, errors.New("was found outside it")
	}
	change := xmlscan.Edit{Element: cell.Ref.Element, Attribute: cell.Attribute()}
	if e.With == nil {
		change.Removes = cell.Ref.Form != event.AsContent
		return change, nil
	}
	text := s.graph.Eval.Value(e.With, row, d.Rows)
	if text.IsMissing() {
		return change, errors.New("has no replacement: the value after WITH is missing")
	}
	change.Text = text.String()
	return change, nil
}
