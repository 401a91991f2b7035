package plan

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/internal/xml/xpaths"
)

// A Signature describes a node with all that is under it, apart from names and constants.
// Two nodes with the same Text and equal constants detect the same, and store it alike.
type Signature struct {
	Text string
	// Vars and Params are those that it mentions, ascending. Those of an equal signature correspond to them in turn.
	Vars   []Var
	Params []Param
	// Places are those of its expressions and steps, which correspond in the same way.
	Places []Pos
}

// Sign returns the signature of a node, under which stand the given blocks, ascending. With no node it is that of the blocks.
func (p *Plan) Sign(n *Node, blocks []int) Signature {
	s := signer{blocks: blocks}
	// The first pass finds the variables and constants, and the second writes them by rank.
	for range 2 {
		slices.Sort(s.Vars)
		slices.Sort(s.Params)
		s.text.Reset()
		s.write(reflect.ValueOf(n))
		for _, number := range blocks {
			s.write(reflect.ValueOf(p.Blocks[number]))
		}
	}
	for _, number := range blocks {
		s.Places = placesIn(p.Blocks[number], s.Places)
	}
	for _, v := range s.Vars {
		fmt.Fprint(&s.text, " ", p.Vars[v].Key, p.Vars[v].Needs, p.Vars[v].KeptNeeds)
	}
	s.Text, s.Places = s.text.String(), placesIn(n, s.Places)
	return s.Signature
}

// A signer walks a plan by reflection, so that a field added later cannot be overlooked.
type signer struct {
	Signature
	blocks []int
	text   strings.Builder
	// whole is set for DetectsAs.
	whole *Subscription
}

func (s *signer) write(v reflect.Value) {
	field := s.essential(v.Interface())
	if s.whole != nil {
		field = s.whole.detecting(field)
	}
	switch x := field.(type) {
	case Pos, value.Func:
	case Var:
		fmt.Fprint(&s.text, rank(&s.Vars, x), " ")
	case Param:
		fmt.Fprint(&s.text, rank(&s.Params, x), " ")
	case value.Value:
		fmt.Fprintf(&s.text, "%d%q", x.Kind(), x.String())
	case value.Zone:
		fmt.Fprintf(&s.text, "%q", x)
	case *value.Schedule:
		if x != nil {
			fmt.Fprintf(&s.text, "%q%q", x.Text, x.Zone)
		}
	case *xpaths.Expr:
		s.writeXPath(x)
	default:
		s.writeFields(reflect.ValueOf(x))
	}
}

// essential clears the fields that mean nothing where they stand.
func (s *signer) essential(x any) any {
	switch x := x.(type) {
	case Node:
		if x.Op == Leaf {
			x.Block = slices.Index(s.blocks, x.Block)
		} else {
			x.Block = 0
		}
		return x
	case Block:
		x.Name = ""
		return x
	case Step:
		if x.Kind != Let && x.Kind != LetEach && x.Kind != InVariable {
			x.Var = NoVar
		}
		return x
	case Expr:
		if x.Op != Constant {
			x.Param = NoParam
		}
		if x.Op != Read && (x.Op < XPath || x.Op > Header) {
			x.Var = NoVar
		}
		return x
	}
	return x
}

func (s *signer) writeFields(v reflect.Value) {
	s.text.WriteByte('(')
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			s.write(v.Elem())
		}
	case reflect.Slice:
		for i := range v.Len() {
			s.write(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			s.write(v.Field(i))
		}
	default:
		fmt.Fprintf(&s.text, "%#v", v)
	}
	s.text.WriteByte(')')
}

func (s *signer) writeXPath(x *xpaths.Expr) {
	switch {
	case x == nil:
		s.text.WriteString("-")
	case strings.Contains(x.String(), ":"):
		// Its prefixes may stand for other namespaces in another plan.
		fmt.Fprintf(&s.text, "%q%q", x.String(), x.Namespaces())
	default:
		fmt.Fprintf(&s.text, "%q", x.String())
	}
}

// rank returns the place of a variable or constant among those seen, or -1 for an absent one.
func rank[T Var | Param](seen *[]T, x T) int {
	if x >= 0 && !slices.Contains(*seen, x) {
		*seen = append(*seen, x)
	}
	return slices.Index(*seen, x)
}
