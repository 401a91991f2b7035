package form

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// A link joins a block that reads results with the subscription that sends them, whose translator it has.
type link struct {
	*translator
	reader *Block
	// given pairs the reader's variables with the sender's that the template writes there.
	given []givenVariable
	// wanted are the sender's variables without which the reader does not match.
	wanted []plan.Var
	tests  []*term
}

type givenVariable struct {
	reader *variable
	sender plan.Var
}

// join reports whether the reader's pattern can be said in terms of the sender's.
func (l *link) join(out *plan.Output) bool {
	if out.Kind == plan.Forward {
		return l.Plan.Root.Op == plan.Leaf && out.Edits == nil
	}
	for _, part := range l.reader.term.args[1:] {
		if !part.isExpression() {
			return false
		}
		l.tests = append(l.tests, part)
	}
	switch main := l.reader.main(); out.Kind {
	case plan.Construct:
		return l.joinElement(main, out.Item)
	case plan.Merge:
		return main.is(elementTerm, out.Into.Local) && len(main.args) == 0
	}
	return false
}

func (l *link) joinElement(element *term, item *plan.Item) bool {
	if item.Kind != plan.Element || item.Tag != nil || !element.is(elementTerm, item.Name.Local) && !element.is(elementTerm, "^"+item.Name.Local) {
		return false
	}
	return !slices.ContainsFunc(element.args, func(part *term) bool { return !l.joinPart(part, item) })
}

func (l *link) joinPart(part *term, item *plan.Item) bool {
	switch {
	case part.kind == attributeTerm:
		i := slices.IndexFunc(item.Attrs, func(a plan.Attr) bool { return a.Name.Local == part.text })
		return i >= 0 && l.joinValue(part.args, item.Attrs[i].Parts)
	case part.kind == equalsTerm || part.is(bindingTerm, bindsContent):
		return l.joinValue(part.args, item.Items)
	case part.kind == elementTerm:
		named := slices.DeleteFunc(slices.Clone(item.Items), func(child *plan.Item) bool { return child.Name.Local != part.text })
		if len(named) == 1 && len(part.args) == 0 {
			return l.joinValue(nil, named[0].Items)
		}
		return len(named) == 1 && l.joinElement(part, named[0])
	}
	return false
}

// joinValue joins what a template writes with a constant, a variable, or nothing if it need only be there.
func (l *link) joinValue(wanted []*term, written []*plan.Item) bool {
	if len(written) != 1 {
		return false
	}
	item := written[0]
	if item.Kind == plan.Text {
		return len(wanted) == 0 || wanted[0].kind == constantTerm && wanted[0].value.String() == l.Params[item.Param].String()
	}
	if item.Kind != plan.Value || item.Expr.Op != plan.Read {
		return false
	}
	if l.wanted = append(l.wanted, item.Expr.Var); len(wanted) == 0 {
		return true
	}
	pair := givenVariable{wanted[0].variable, item.Expr.Var}
	if pair.reader == nil {
		pair.reader = new(variable)
		l.tests = append(l.tests, newTerm(commutativeTerm, "=", read(pair.reader), wanted[0]))
	}
	clashes := slices.ContainsFunc(l.given, func(g givenVariable) bool { return (g.reader == pair.reader) != (g.sender == pair.sender) })
	l.given = append(l.given, pair)
	return !clashes
}

// isExact reports whether each detection gives the reader one occurrence, which the nodes above it treat as they would the detection.
func (l *link) isExact(out *plan.Output, at place) bool {
	p := l.Plan
	if !at.lastStepOnly || p.DocumentTime || p.PerDocument || out.Kind != plan.Construct || l.repeatsName(out.Item.Items, out.Item.Name.Local) {
		return false
	}
	isChained := func(b *Block) bool { return b != nil && readsResults(b.subject()) }
	if slices.ContainsFunc(at.rivals, isChained) || overlap(newTranslator(l.Subscription).tree().triggers(), at.rivals) {
		return false
	}
	for _, g := range l.given {
		if isKey := p.Vars[g.sender].Key; g.reader.key && !isKey || !g.reader.key && isKey && (g.reader.shared || at.groupedByKeys) {
			return false
		}
	}
	for _, key := range p.Root.Keys {
		if at.groupedByKeys && !slices.ContainsFunc(l.given, func(g givenVariable) bool { return g.sender == key }) {
			return false
		}
	}
	return !slices.ContainsFunc(l.wanted, func(v plan.Var) bool { return !l.hasOneValue(p.Root, v) }) &&
		!slices.ContainsFunc(out.Item.By, func(id plan.Identity) bool { return !p.Vars[id.Var].Key && !l.hasOneValue(p.Root, id.Var) })
}

// repeatsName reports whether a template may hold a second element that the reader would take for a result.
func (l *link) repeatsName(items []*plan.Item, name string) bool {
	return slices.ContainsFunc(items, func(item *plan.Item) bool {
		return item.Tag != nil || item.Name.Local == name || l.repeatsName(item.Items, name)
	})
}

// hasOneValue reports whether v has exactly one node or key value in each occurrence of n.
func (l *link) hasOneValue(n *plan.Node, v plan.Var) bool {
	has := func(operand *plan.Node) bool { return l.hasOneValue(operand, v) }
	switch isKey := l.Plan.Vars[v].Key; {
	case n.Op == plan.Leaf:
		b := l.Plan.Blocks[n.Block]
		return slices.Contains(b.Keys, v) || b.Pattern != nil &&
			slices.ContainsFunc(b.Pattern.Attrs, func(a plan.AttrPattern) bool { return a.Var == v && !a.Optional && !a.IsAny() })
	case !isKey && (n.Context == plan.Cumulative || n.Op == plan.Repeat || n.Op >= plan.Silence):
		return false
	case n.Op == plan.Either || n.Op == plan.Any && n.Count < len(n.Operands):
		return !slices.ContainsFunc(n.Operands, func(operand *plan.Node) bool { return !has(operand) })
	}
	return slices.ContainsFunc(n.Operands, has)
}

// adopt returns the sender's translator, which now uses the reader's variables.
func (l *link) adopt() *translator {
	for _, g := range l.given {
		g.reader.key, g.reader.shared = g.reader.key || l.Plan.Vars[g.sender].Key, true
		l.variables[g.sender] = g.reader
	}
	return l.translator
}

// take returns the sender's pattern with the reader's conditions, or nil if they do not fit it.
func (l *link) take(out *plan.Output, sender *Node) *Node {
	if sender.Op == opPerDocument {
		sender = sender.Operands[0]
	}
	if out.Kind != plan.Forward {
		return filtered(sender, l.tests)
	}
	if sender.Op != plan.Leaf || sender.Block.main().text != l.reader.main().text {
		return nil
	}
	both, own := sender.Block.term.clone(always), l.reader.term.clone(always)
	shareAttributes(both, own)
	main := both.args[0].args[0]
	main.args, both.args = append(main.args, own.args[0].args[0].args...), append(both.args, own.args[1:]...)
	sender.Block = newBlock(both, l.reader.Origin)
	return sender
}

// shareAttributes gives the sender's block the reader's variable for each attribute of the main element that both bind.
func shareAttributes(sender, reader *term) {
	main, theirs := sender.args[0].args[0], map[*variable]*variable{}
	main.args = slices.DeleteFunc(main.args, func(part *term) bool {
		return slices.ContainsFunc(reader.args[0].args[0].args, func(other *term) bool {
			isShared := part.kind == attributeTerm && other.is(attributeTerm, part.text) && !part.isGround() && !other.isGround()
			if isShared {
				theirs[part.args[0].variable] = other.args[0].variable
			}
			return isShared
		})
	})
	sender.replaceVariables(theirs)
}
