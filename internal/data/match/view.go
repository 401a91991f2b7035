package match

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/table"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/internal/xml/rdfxml"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
	"github.com/exmlql/exmlqld/interval"
)

// A view is a document that is made from part of another. Its nodes are numbered
// after those that it was made from, so they are the same whenever it is made again.

// viewKey tells views apart. The text is that of a computed argument.
type viewKey struct {
	view        plan.View
	place, text string
}

// A view lasts as long as the input, so it is charged for its memory.
const (
	workPerView  = 256
	bytesPerWork = 2
)

func (q *inquiry) askViews() {
	q.eachPlace(func(asker event.Row, questions relation) {
		for _, ref := range q.Open(q.step.Step, asker) {
			if q.step.View == plan.AsXML {
				q.askDocument(ref.Source, questions)
			} else {
				q.askElement(ref, questions)
			}
		}
	})
}

// Open returns the elements in which the pattern of a view looks, for one row.
func (m *Matcher) Open(s *plan.Step, row event.Row) []*event.Ref {
	var element *event.Ref
	if s.Expr.Op == plan.Read {
		element = row[s.Expr.Var].Ref
	}
	if s.View == plan.ByID {
		return m.referredTo(element, row[s.Expr.Var].Text)
	}
	key := viewKey{view: s.View, place: string(appendPlace(nil, s, row))}
	var arrival interval.Time
	if m.readsElement(s.View, element) {
		arrival, key.place = element.Source.Span.Finish, string(binary.AppendUvarint([]byte(key.place), uint64(element.Form)))
	} else {
		text := m.Eval.Value(s.Expr, row, nil)
		element, arrival, key.text = nil, text.Setting().Arrival, value.Trim(text.String())
		if key.text == "" || s.View == plan.AsNodes {
			return nil
		}
	}
	source, isKnown := m.views[key]
	if !isKnown {
		source = m.view(s, key, element, arrival)
		if m.views == nil {
			m.views = map[viewKey]*event.Source{}
		}
		m.views[key] = source
	}
	if source == nil {
		return nil
	}
	return []*event.Ref{{Source: source, Form: event.AsContent}}
}

func (m *Matcher) readsElement(view plan.View, ref *event.Ref) bool {
	if view == plan.AsXML || ref == nil || ref.Form == event.AsValue {
		return false
	}
	return view == plan.AsNodes || ref.Form == event.AsElement || m.Arena.Tree(ref.Source).Elements[ref.Element].Next > ref.Element+1
}

// view makes one of an element or, if that is nil, of the key's text. If it cannot, it reports a fault and returns nil.
func (m *Matcher) view(s *plan.Step, key viewKey, element *event.Ref, arrival interval.Time) *event.Source {
	m.budget.Try(workPerView)
	made := &event.Source{Bytes: []byte(key.text), Charset: "utf-8", Span: interval.At(arrival)}
	if element == nil {
		if err := m.Arena.Scan(made, &m.Scanning); err != nil {
			m.Eval.Report(s.Expr, "is why text cannot be read as XML", err.Error())
			return nil
		}
		m.budget.Try(made.Tree.Size() / bytesPerWork)
		element = &event.Ref{Source: made, Form: event.AsElement}
	}
	if s.View != plan.AsXML {
		xml, err := m.write(s.View, element)
		if err != nil {
			m.Eval.Report(s.Expr, "is why XML cannot be read as RDF", err.Error())
			return nil
		}
		made = &event.Source{Bytes: xml, Span: made.Span}
	}
	made.Base = table.Base(string(s.View), key.place, made.Bytes)
	return made
}

func (m *Matcher) write(view plan.View, ref *event.Ref) ([]byte, error) {
	tree, xml := m.Arena.Tree(ref.Source), []byte("<view>")
	charged := 0
	charge := func() {
		m.budget.Try((len(xml) - charged) / bytesPerWork)
		charged = len(xml)
	}
	if view == plan.AsNodes {
		position := 0
		tree.EachChild(ref.Element, func(child int32, text string) {
			if child >= 0 {
				xml = append(tree.AppendElement(fmt.Appendf(xml, `<element position="%d">`, position), child, false), "</element>"...)
			} else {
				xml = append(xmlscan.AppendText(fmt.Appendf(xml, `<text position="%d">`, position), text), "</text>"...)
			}
			position++
			charge()
		})
		return append(xml, "</view>"...), nil
	}
	// The labels of blank nodes follow the text, so that those of different graphs do not join.
	xml = tree.AppendElement(xml, ref.Element, false)
	charge()
	graph := strconv.FormatUint(xxhash.Sum64(xml), 36)
	xml, charged = xml[:len("<view>")], 0
	err := rdfxml.Read(tree, ref.Element, ref.Form == event.AsContent, graph, func(t rdfxml.Triple) {
		xml = t.AppendElement(xml)
		charge()
	})
	return append(xml, "</view>"...), err
}

// referredTo returns the elements of from's document that have the IDs in a list.
func (m *Matcher) referredTo(from *event.Ref, list string) (refs []*event.Ref) {
	if from == nil || from.Source.Bytes == nil {
		return nil
	}
	ids := m.ids[from.Source]
	if ids == nil {
		tree := m.Arena.Tree(from.Source)
		m.budget.Try(len(tree.Elements) + len(tree.Attrs))
		if m.ids == nil {
			m.ids = map[*event.Source]map[string]int32{}
		}
		ids = tree.IDs()
		m.ids[from.Source] = ids
	}
	seen := map[int32]bool{}
	for id := range strings.FieldsSeq(list) {
		m.budget.Try(1)
		if e, found := ids[strings.TrimPrefix(id, "#")]; found && !seen[e] {
			seen[e], refs = true, append(refs, &event.Ref{Source: from.Source, Element: e, Form: event.AsElement})
		}
	}
	return refs
}
