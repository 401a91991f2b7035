package form

import (
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// Block is a kind of event: a leaf of a pattern.
type Block struct {
	Origin Origin
	term   *term
	// ground is set if it has no variables. All the leaves that use it then share it.
	ground bool
	facts  []fact
	// name is the main element's local name, or empty if it may have several.
	name string
	// text has the names of the pattern's variables, and bare is empty until asked for.
	text, bare string
}

// Origin is where a block was written.
type Origin struct {
	Subscription *plan.Subscription
	Index        int
}

// A fact is a bound that a block puts on the value at a place in its main element.
type fact struct {
	place string
	bound
}

func newBlock(t *term, origin Origin) *Block {
	prune(t)
	b := &Block{Origin: origin, term: t, ground: t.isGround()}
	b.name = localName(b.main())
	places := map[*variable]string{}
	eachSingle(b.main(), "", func(place string, t *term) {
		if t.variable != nil {
			places[t.variable] = place
		} else {
			b.facts = append(b.facts, fact{place, bound{value.Equal, t.value}})
		}
	})
	for _, part := range t.args {
		if subject, limit, ok := boundIn(part); ok && places[subject.variable] != "" {
			b.facts = append(b.facts, fact{places[subject.variable], limit})
		}
	}
	return b
}

// use returns the block for one leaf, with variables of its own except for those that are shared.
func (b *Block) use() *Block {
	if b.ground {
		return b
	}
	own := *b
	own.term = b.term.clone(func(v *variable) bool { return v.shared })
	return &own
}

func (b *Block) subject() string { return b.term.args[0].text }
func (b *Block) main() *term     { return b.term.args[0].args[0] }

func (b *Block) keys() []*variable {
	if b.ground {
		return nil
	}
	return slices.DeleteFunc(b.term.variables(), func(v *variable) bool { return !v.key })
}

// Alone returns the block as a pattern, with no keys and no variables for others to read.
func (b *Block) Alone() *Pattern {
	leaf := above(plan.Leaf)
	leaf.Block = newBlock(b.term.clone(func(*variable) bool { return false }), b.Origin)
	return (&Pattern{Root: leaf}).finish()
}

// String returns the text that the block has alone.
func (b *Block) String() string {
	if b.ground {
		return b.text
	}
	if b.bare == "" {
		b.bare = b.Alone().Text
	}
	return b.bare
}

// localName returns the one local name that a main element's path ends in, or "".
func localName(main *term) string {
	if main.kind != elementTerm {
		return ""
	}
	path, _, _ := strings.Cut(strings.TrimPrefix(main.text, "^"), "[")
	if strings.Contains(main.text, "[") && strings.Contains(main.text, `"`) {
		return "" // The bracket may be inside the quotes.
	}
	if name := path[strings.LastIndexAny(path, "./:")+1:]; !strings.ContainsAny(name, pathPunctuation) {
		return name
	}
	return ""
}

// eachRequired visits the constants and variables that a pattern's required parts have, with the path from its main element.
func eachRequired(element *term, path string, visit func(place string, t *term)) {
	if element.kind != elementTerm {
		return
	}
	for _, part := range element.args {
		switch {
		case part.kind == elementTerm:
			eachRequired(part, path+"/"+part.text, visit)
		case part.kind == attributeTerm && len(part.args) > 0:
			visit(path+"/@"+part.text, part.args[0])
		case part.kind == equalsTerm || part.is(bindingTerm, bindsContent):
			visit(path+"/.", part.args[0])
		case part.kind == bindingTerm:
			visit(path+"/"+part.text+"()", part.args[0])
		}
	}
}

// eachSingle is eachRequired for the places that an element is taken to have once: its attributes, and the values of its
// descendants. A child that is picked by an attribute, as in <Data Name="x">, or that is written twice, is one of a list.
func eachSingle(element *term, path string, visit func(place string, t *term)) {
	if element.kind != elementTerm {
		return
	}
	for _, part := range element.args {
		isNamesake := func(other *term) bool { return other != part && other.is(elementTerm, part.text) }
		switch {
		case part.kind == attributeTerm && len(part.args) > 0 && path == "":
			visit("/@"+part.text, part.args[0])
		case part.kind == equalsTerm || part.is(bindingTerm, bindsContent):
			visit(path+"/.", part.args[0])
		case part.kind == elementTerm && localName(part) != "" && !part.testsAttribute() && !slices.ContainsFunc(element.args, isNamesake):
			eachSingle(part, path+"/"+part.text, visit)
		}
	}
}

func (t *term) testsAttribute() bool {
	return slices.ContainsFunc(t.args, func(part *term) bool { return part.kind == attributeTerm && len(part.args) > 0 })
}

// bindsOnce reports whether every match gives v exactly one value. Content does not, as it may be nil.
func (b *Block) bindsOnce(v *variable) (once bool) {
	eachRequired(b.main(), "", func(place string, t *term) {
		once = once || t.variable == v && strings.Count(place, "/") == 1 && place != "/."
	})
	return once
}

// excludes reports whether no element can match both blocks.
func (b *Block) excludes(other *Block) bool {
	if b.name != other.name && b.name != "" && other.name != "" || subjectsExclude(b.subject(), other.subject()) {
		return true
	}
	for _, x := range b.facts {
		for _, y := range other.facts {
			if x.place == y.place && x.excludes(y.bound) {
				return true
			}
		}
	}
	return false
}

func readsResults(subject string) bool { return strings.HasPrefix(subject, wire.OutPrefix) }

func subjectsExclude(a, b string) bool {
	if a == "" || b == "" || readsResults(a) != readsResults(b) {
		return readsResults(a) != readsResults(b)
	}
	return !wire.Overlap(a, b)
}

// subjectCovers reports whether a block on the wide subject hears all that one on the narrow subject does.
func subjectCovers(wide, narrow string) bool {
	if wide == narrow || wide == "" || narrow == "" || readsResults(wide) || readsResults(narrow) {
		return wide == narrow || wide == "" && !readsResults(narrow)
	}
	return wire.Covers(wide, narrow)
}
