package plan

import (
	"reflect"
	"slices"
)

// A Factor is a child of a block's main pattern whose variables are never looked at together with another
// factor's, as credits and debits that are each summed. No result then needs every combination of their rows.
type Factor struct {
	// Child is its place in the pattern, and Steps are those of the block that depend on it.
	Child int
	Steps []int
	// Vars are those that it and its steps bind.
	Vars []Var
	// IsUnused says that nothing outside the block reads those.
	IsUnused bool
}

// IsServedBy reports whether the rows that an earlier version stored of a block have all the combinations that p needs.
// They do if at most one factor matters to p, or if p too keeps all of those apart.
func (p *Plan) IsServedBy(number int, old *Block) bool {
	b := p.Blocks[number]
	var matter, stillApart int
	for _, was := range old.Factors {
		i := slices.IndexFunc(b.Factors, func(f Factor) bool { return f.Child == was.Child })
		isStored := slices.ContainsFunc(was.Vars, func(v Var) bool { return slices.Contains(old.Keep, v) })
		switch {
		case i >= 0 && !b.Factors[i].IsUnused:
			matter, stillApart = matter+1, stillApart+1
		case i < 0 && (isStored || p.countsRows()):
			matter++
		}
	}
	return matter <= 1 || matter == stillApart
}

// countsRows reports whether p has a LIMIT, for which every combination is a row.
func (p *Plan) countsRows() bool {
	return p.Limit > 0 || slices.ContainsFunc(p.Outputs, func(o *Output) bool { return o.Item.limitsRows() })
}

// WithFactor returns b without the factors other than one. Only the first has the filters that depend on none.
func (b *Block) WithFactor(number int) *Block {
	only, pattern := *b, *b.Pattern
	only.Pattern, only.Steps, only.Factors, pattern.Children = &pattern, nil, nil, nil
	for i, child := range b.Pattern.Children {
		if owner := slices.IndexFunc(b.Factors, func(f Factor) bool { return f.Child == i }); owner < 0 || owner == number {
			pattern.Children = append(pattern.Children, child)
		}
	}
	for i, s := range b.Steps {
		owner := slices.IndexFunc(b.Factors, func(f Factor) bool { return slices.Contains(f.Steps, i) })
		if owner == number || owner < 0 && (number == 0 || s.Kind != Filter) {
			only.Steps = append(only.Steps, s)
		}
	}
	return &only
}

// FindFactors sets the Factors of each block.
func (p *Plan) FindFactors() {
	const mostChildren = 64 // as the search takes a power of their number
	var u uses
	for _, output := range p.Outputs {
		u.addItem(output.Item, nil)
		for _, edit := range output.Edits {
			u.together = append(u.together, varsOf(edit))
		}
	}
	u.addExpr(p.Having, nil)
	if p.countsRows() {
		return
	}
	shared := append(varsOf(p.By, p.Final, p.OnceBy, p.Order, u.plain), p.Root.tested()...)
	for _, o := range p.Outputs {
		shared = append(shared, varsOf(o.To, o.Key, o.Predicates)...)
	}
	for _, b := range p.Blocks {
		if b.Pattern != nil && len(b.Pattern.Children) > 1 && len(b.Pattern.Children) <= mostChildren {
			b.Factors = b.findFactors(u.together, append(varsOf(b.Keys, b.From, b.To), shared...))
		}
	}
}

// limitsRows reports whether it holds a subquery with a LIMIT.
func (item *Item) limitsRows() bool {
	return item != nil && (item.Kind == Query && item.Limit > 0 || slices.ContainsFunc(item.Items, (*Item).limitsRows))
}

// tested returns the variables that n and the nodes under it join on or test.
func (n *Node) tested() []Var {
	vars := varsOf(n.Keys, n.Predicates, n.After, n.Guards, n.Run)
	for _, operand := range n.Operands {
		vars = append(vars, operand.tested()...)
	}
	return vars
}

func varsOf(parts ...any) []Var {
	var s signer
	for _, part := range parts {
		s.write(reflect.ValueOf(part))
	}
	return s.Vars
}

// uses are what the outputs and HAVING look at.
type uses struct {
	// together has each set of variables whose combinations matter, and plain those that HAVING reads in the first row.
	together [][]Var
	plain    []Var
}

func (u *uses) addItem(it *Item, around []Var) {
	switch {
	case it == nil:
		return
	case it.Kind == Query || it.Chooses() || slices.ContainsFunc(it.Attrs, func(a Attr) bool { return a.Named != nil }):
		u.together = append(u.together, append(varsOf(it), around...))
		return
	case len(it.By) > 0:
		around = slices.Clip(around)
		for _, id := range it.By {
			around = append(around, id.Var)
		}
		u.together = append(u.together, around)
	}
	u.addExpr(it.Tag, around)
	u.addExpr(it.Expr, around)
	for _, attr := range it.Attrs {
		for _, part := range attr.Parts {
			u.addItem(part, around)
		}
	}
	for _, inner := range it.Items {
		u.addItem(inner, around)
	}
}

func (u *uses) addExpr(e *Expr, around []Var) {
	switch {
	case e == nil:
	case e.Op == Aggregated:
		u.together = append(u.together, append(varsOf(e), around...))
	default:
		if (e.Op == Read || e.Op == XPath || e.Op == Raw || e.Op == Position) && !slices.Contains(around, e.Var) {
			u.plain = append(u.plain, e.Var)
		}
		for _, arg := range e.Args {
			u.addExpr(arg, around)
		}
	}
}

// dependence has, for each variable that a block binds, the children of its main pattern that it comes from.
type dependence map[Var][]int

func (d dependence) of(vars []Var) (children []int) {
	for _, v := range vars {
		children = append(children, d[v]...)
	}
	slices.Sort(children)
	return slices.Compact(children)
}

// findFactors is told what the outputs look at together, and the variables that no factor may have.
func (b *Block) findFactors(together [][]Var, shared []Var) []Factor {
	own := *b.Pattern
	own.Children, own.Vars = nil, nil
	d := dependence{}
	for _, v := range varsOf(own, b.Var) {
		d[v] = nil
	}
	for i, child := range b.Pattern.Children {
		for _, v := range varsOf(child) {
			if _, isKnown := d[v]; isKnown || child.Negated {
				shared = append(shared, v)
			}
			d[v] = append(d[v], i)
		}
	}
	var sets [][]int
	for _, s := range b.Steps {
		vars := varsOf(s)
		from := d.of(vars)
		for _, v := range vars {
			if _, isKnown := d[v]; !isKnown {
				d[v] = from
			}
		}
		sets = append(sets, from)
	}
	for _, vars := range together {
		sets = append(sets, d.of(vars))
	}
	excluded := d.of(shared)
	children := slices.DeleteFunc(d.of(varsOf(b.Pattern.Children)), func(i int) bool { return slices.Contains(excluded, i) })
	if children = independent(children, sets); len(children) < 2 {
		return nil
	}
	factors, used := make([]Factor, len(children)), d.of(slices.Concat(together...))
	for i, child := range children {
		f := Factor{Child: child, IsUnused: !slices.Contains(used, child)}
		for number := range b.Steps {
			if slices.Contains(sets[number], child) {
				f.Steps = append(f.Steps, number)
			}
		}
		for v, from := range d {
			if slices.Contains(from, child) {
				f.Vars = append(f.Vars, v)
			}
		}
		slices.Sort(f.Vars)
		factors[i] = f
	}
	return factors
}

// independent drops the child that shares sets with the most others, until no set has two.
func independent(children []int, sets [][]int) []int {
	for {
		worst, most := 0, 0
		for i, child := range children {
			met := map[int]bool{}
			for _, set := range sets {
				if !slices.Contains(set, child) {
					continue
				}
				for _, other := range set {
					if other != child && slices.Contains(children, other) {
						met[other] = true
					}
				}
			}
			if len(met) > most {
				worst, most = i, len(met)
			}
		}
		if most == 0 {
			return children
		}
		children = slices.Delete(children, worst, worst+1)
	}
}
