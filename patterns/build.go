package patterns

import (
	"slices"

	"github.com/exmlql/exmlqld/construct"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// split sends a message for each instance of a template.
func (s *Sender) split(c *clause, d *event.Occurrence, rows []event.Row) {
	s.builder.Build(c.template, rows, s.MaxBytes, func(xml []byte, rows []event.Row, err error) bool {
		if err != nil {
			s.receiver.Fail(err)
		} else {
			s.send(s.subject(c, rows), xml, d)
		}
		return !s.Muted
	})
}

// merge sends one element that holds a copy of each member.
func (s *Sender) merge(c *clause, d *event.Occurrence, rows []event.Row) {
	arena, name := s.graph.Arena, c.Into.String()
	xml := append(append(s.xml[:0], '<'), name...)
	if c.IntoURI != "" {
		xml = append(append(append(xml, " xmlns:"...), c.Into.Prefix...), `="`...)
		xml = append(xmlscan.AppendAttrText(xml, c.IntoURI), '"')
	}
	xml = append(xml, '>')
	var copied event.KeySet
	for i := range d.Members {
		m := &d.Members[i]
		if len(c.Blocks) > 0 && !slices.Contains(c.Blocks, int(m.Block)) || len(xml) > s.MaxBytes {
			continue
		}
		if _, isNew := copied.Add(arena, s.keyOf(m.Ref.Source.Base+uint64(m.Ref.Element), nil)); isNew {
			xml = arena.Tree(m.Ref.Source).AppendElement(xml, m.Ref.Element, false)
		}
	}
	if copied.Len() == 0 {
		xml = append(xml[:len(xml)-1], "/>"...)
	} else {
		xml = append(append(append(xml, "</"...), name...), '>')
	}
	if len(xml) > s.MaxBytes {
		s.receiver.Fail(construct.ErrTooLarge)
		return
	}
	s.send(s.subject(c, rows), xml, d)
	const largestKept = 1 << 20
	if cap(xml) <= largestKept {
		s.xml = xml
	}
}

func (s *Sender) sendSilence(d *event.Occurrence) {
	p := s.outputs.plan
	s.xml = append(s.xml[:0], "<silence"...)
	for _, key := range p.Root.Keys {
		// An attribute named xmlns would declare a namespace.
		if cell, name := &d.Rows[0][key], p.Vars[key].Name[1:]; !cell.Missing() && name != "xmlns" {
			s.xml = append(append(append(s.xml, ' '), name...), `="`...)
			s.xml = append(xmlscan.AppendAttrText(s.xml, cell.Text), '"')
		}
	}
	s.xml = append(s.xml, "/>"...)
	s.send(nil, s.xml, d)
}

// changeTable runs a SET or a DELETE once for each distinct key.
func (s *Sender) changeTable(c *clause, rows []event.Row) {
	arena := s.graph.Arena
	var seen event.KeySet
	var keys []string
	var groups [][]event.Row
	for _, row := range rows {
		key := s.graph.Eval.Value(c.Key, row, rows)
		if key.IsMissing() {
			continue
		}
		s.key = key.Append(s.key[:0])
		i, isNew := seen.Add(arena, s.key)
		if isNew {
			keys, groups = append(keys, string(s.key)), append(groups, nil)
		}
		groups[i] = arena.RowLists.Append(groups[i], row)
	}
	for i, key := range keys {
		if s.Muted {
			return
		}
		if c.Kind == plan.Delete {
			s.receiver.Set(c.Table, key, nil, 0)
			continue
		}
		s.builder.Build(c.template, groups[i], s.MaxBytes, func(xml []byte, _ []event.Row, err error) bool {
			if err != nil {
				s.receiver.Fail(err)
			} else {
				s.receiver.Set(c.Table, key, xml, c.For)
			}
			return false
		})
	}
}
