package shape

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/words"
)

const (
	// mostShown bounds the elements and attributes of one subscription. Those nearest to the root go first.
	mostShown = 300
	// largestCrowd is how many of one element a document may have, well inside the limits on rows and results.
	largestCrowd = 10_000
	// longestRun is how many bytes of attributes stand on a line.
	longestRun = 80
)

// Query returns a file with a subscription for each kind of root. Each gives one result for each such document.
func (s *Survey) Query() ([]byte, error) {
	spaces := &namespaces{prefixes: map[string]string{}, taken: namer{"xml": true}}
	subscriptions := namer{}
	var text strings.Builder
	for _, root := range s.top.parts {
		w := writer{namespaces: spaces, names: namer{}, variables: map[*place]string{}, shown: map[*place][]*place{}}
		w.choose(root)
		pattern, template := w.group(root, "")
		fmt.Fprintf(&text, "\n// From %s.\nSUBSCRIPTION %s\nWHERE %s\nCONSTRUCT %s\n",
			words.Count(root.count, "document"), subscriptions.first(word(root.local)), pattern, template)
	}
	return exmlql.Format("shape", []byte(spaces.declarations.String()+text.String()))
}

// A writer writes one subscription.
//
// Two lists side by side in a pattern would give a row for each pair of their items. So a list stays in the
// pattern only if it is the only one there, and otherwise each gets a subquery.
type writer struct {
	*namespaces
	names     namer
	variables map[*place]string
	// shown has the parts of each element that are written.
	shown map[*place][]*place
}

// choose picks what is shown, and names the values.
func (w *writer) choose(root *place) {
	queue := []*place{root}
	for i := 0; i < len(queue); i++ {
		p := queue[i]
		for _, part := range p.parts {
			if len(queue) < mostShown && part.crowd <= largestCrowd && (part.isAttribute || !p.isMixed) {
				queue, w.shown[p] = append(queue, part), append(w.shown[p], part)
			}
		}
		if len(p.samples) > 0 || len(p.parts) == 0 {
			w.variables[p] = w.names.variableFor(p)
		}
	}
}

// lists returns the elements that repeat under p, apart from those inside others that do.
func (w *writer) lists(p *place) (all []*place) {
	for _, part := range w.shown[p] {
		if part.repeats() {
			all = append(all, part)
		} else {
			all = append(all, w.lists(part)...)
		}
	}
	return all
}

// group writes the root or a list's item: its pattern, with some text after it, and the element that shows its values.
func (w *writer) group(p *place, after string) (pattern, template string) {
	lists, e := w.lists(p), elementWriter{writer: w, searched: map[*place]string{}}
	var content strings.Builder
	for _, list := range lists {
		if len(lists) == 1 {
			listPattern, item := w.group(list, mark(list.isOptional()))
			e.list, e.listPattern = list, listPattern
			fmt.Fprintf(&content, "\n{EACH %s}", item)
			continue
		}
		if e.searched[list.parent] == "" {
			e.searched[list.parent] = w.contentOf(list.parent)
		}
		listPattern, item := w.group(list, " IN $"+e.searched[list.parent])
		fmt.Fprintf(&content, "\n{WHERE %s\nCONSTRUCT %s}", listPattern, item)
	}
	pattern = e.element(p, after)
	template = "<" + p.local + wrapped(e.values)
	if content.Len() == 0 {
		return pattern, template + "/>"
	}
	return pattern, template + ">" + content.String() + "\n</>"
}

func (w *writer) contentOf(p *place) string {
	if w.variables[p] != "" {
		return w.variables[p]
	}
	return w.names.first("in_" + word(p.local))
}

// An elementWriter writes the pattern of a group.
type elementWriter struct {
	*writer
	// list is the one that stays in the pattern. If there is none, searched names the content that each subquery reads.
	list        *place
	listPattern string
	searched    map[*place]string
	// values are the attributes of the group's template.
	values []string
}

func (e *elementWriter) bind(p *place) string {
	e.values = append(e.values, e.variables[p]+"=$"+e.variables[p])
	return "$" + e.variables[p]
}

func (e *elementWriter) element(p *place, after string) string {
	var attributes, children []string
	for _, part := range e.shown[p] {
		if part.isAttribute {
			attributes = append(attributes, e.spell(part)+"="+e.bind(part)+mark(part.isOptional()))
		}
	}
	var value string
	if e.variables[p] != "" {
		value = e.bind(p)
	}
	for _, part := range e.shown[p] {
		if part == e.list {
			children = append(children, e.listPattern)
		} else if !part.isAttribute && !part.repeats() {
			children = append(children, e.element(part, mark(part.isOptional())))
		}
	}
	switch {
	case e.searched[p] != "":
		after = " CONTENT_AS $" + e.searched[p] + after
	case value != "" && len(children) > 0:
		after = " CONTENT_AS " + value + after
	}
	tag := "<" + e.spell(p) + wrapped(attributes)
	if p.parent.parent == nil {
		tag = "<^" + tag[1:]
	}
	switch {
	case len(children) > 0:
		return tag + ">" + e.comment(p) + "\n" + strings.Join(children, "\n") + "\n</>" + after
	case value != "" && e.searched[p] == "":
		return tag + ">" + value + "</>" + after + e.comment(p)
	}
	return tag + "/>" + after + e.comment(p)
}

func mark(isOptional bool) string {
	if isOptional {
		return "?"
	}
	return ""
}

func wrapped(attributes []string) string {
	var text strings.Builder
	run := 0
	for _, attribute := range attributes {
		if run > 0 && run+len(attribute) > longestRun {
			text.WriteByte('\n')
			run = 0
		}
		text.WriteString(" " + attribute)
		run += len(attribute) + 1
	}
	return text.String()
}

// comment gives the samples of an element and its attributes, and says what is left out of it.
func (w *writer) comment(p *place) string {
	var notes []string
	if len(p.samples) > 0 {
		notes = append(notes, quoted(p.samples))
	}
	hidden := len(p.parts) - len(w.shown[p])
	for _, part := range w.shown[p] {
		if part.isAttribute && len(part.samples) > 0 {
			notes = append(notes, part.local+"="+quoted(part.samples[:1]))
		}
	}
	if p.repeats() {
		notes = append(notes, "repeats")
	}
	for _, part := range p.parts {
		if !part.isAttribute && !p.isMixed && part.crowd > largestCrowd {
			notes, hidden = append(notes, fmt.Sprintf("%d %s in one document are too many to list, but see the flag --each", part.crowd, part.local)), hidden-1
		}
	}
	if (hidden > 0 || p.isCut) && !p.isMixed {
		notes = append(notes, "has more than is shown")
	}
	if notes == nil {
		return ""
	}
	return " <!-- " + strings.ReplaceAll(strings.Join(notes, "; "), "-->", "--&gt;") + " -->"
}

// quoted escapes all that a terminal or an editor would not show as it is.
func quoted(samples []string) string {
	var all []string
	for _, sample := range samples {
		all = append(all, strconv.Quote(sample))
	}
	return strings.Join(all, ", ")
}
