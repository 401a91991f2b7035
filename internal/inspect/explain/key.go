package explain

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// Key gives values to variables.
type Key []Binding

// Binding is a variable, without its $, and a value.
type Binding struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// ParseKey reads terms such as id=42.
func ParseKey(terms []string) (Key, error) {
	var key Key
	for _, term := range terms {
		name, value, ok := strings.Cut(term, "=")
		if name = strings.TrimPrefix(name, "$"); !ok || name == "" {
			return nil, fmt.Errorf("%q is no key; write a variable and its value, as in id=42", term)
		}
		key = append(key, Binding{name, normalized(value)})
	}
	return key, nil
}

func (k Key) String() string {
	terms := make([]string, len(k))
	for i, b := range k {
		terms[i] = b.Name + "=" + quote(b.Value)
	}
	return strings.Join(terms, " ")
}

// Check returns an error if k cannot pick among the occurrences of s.
func (k Key) Check(s *exmlql.Subscription) error {
	_, err := k.filterFor((*plan.Handle)(s).Subscription())
	return err
}

// A filter picks the occurrences with some values. It also takes values that differ
// only in case or in how a number is written, as those are what an author looks for.
type filter []wanted

type wanted struct {
	variable plan.Var
	isKey    bool
	loose    string
}

// filterFor allows any variable if the subscription pairs nothing, since it then seldom has keys.
func (k Key) filterFor(s *plan.Subscription) (f filter, err error) {
	p := s.Plan
	for _, b := range k {
		v := slices.IndexFunc(p.Vars, func(v plan.Variable) bool {
			return v.Name == "$"+b.Name && (v.Key || len(p.Blocks) == 1 && p.Root.Op == plan.Leaf)
		})
		if v >= 0 {
			f = append(f, wanted{plan.Var(v), p.Vars[v].Key, loosely(b.Value)})
		} else if keys := namesOf(p, keysOf(p)); len(keys) > 0 {
			return nil, fmt.Errorf("$%s is no key of %s, which has %s", b.Name, s.Name, listOf(keys, "and"))
		} else {
			return nil, fmt.Errorf("$%s is no key of %s, which has none", b.Name, s.Name)
		}
	}
	return f, nil
}

// takes is also true for an occurrence that lacks a key, as it may pair with any value.
func (f filter) takes(rows []event.Row) bool {
	for _, w := range f {
		isBound := !w.isKey
		found := slices.ContainsFunc(rows, func(row event.Row) bool {
			cell := &row[w.variable]
			isBound = isBound || !cell.Missing()
			return !cell.Missing() && loosely(cell.Text) == w.loose
		})
		if isBound && !found {
			return false
		}
	}
	return true
}

func keysOf(p *plan.Plan) (keys []plan.Var) {
	for v := range p.Vars {
		if p.Vars[v].Key {
			keys = append(keys, plan.Var(v))
		}
	}
	return keys
}

func namesOf(p *plan.Plan, vars []plan.Var) (names []string) {
	for _, v := range vars {
		names = append(names, p.Vars[v].Name)
	}
	return names
}

// keyOf copies the values that row has for vars, cut to a length that can be shown.
func keyOf(p *plan.Plan, row event.Row, vars []plan.Var) (key Key) {
	for _, v := range vars {
		if !row[v].Missing() {
			key = append(key, Binding{strings.TrimPrefix(p.Vars[v].Name, "$"), brief(row[v].Text, longestKey)})
		}
	}
	return key
}

// with gives ` with id="42"`, or nothing for no key.
func (k Key) with() string { return k.after(" with ") }

func (k Key) after(lead string) string {
	if len(k) == 0 {
		return ""
	}
	return lead + k.String()
}

// mentions reports whether text is one of the wanted values.
func (f filter) mentions(text string) bool {
	text = loosely(text)
	return slices.ContainsFunc(f, func(w wanted) bool { return w.loose == text })
}

// mayBeIn reports whether all the wanted values stand somewhere in text that cannot be read as XML.
func (f filter) mayBeIn(text []byte) bool {
	return !slices.ContainsFunc(f, func(w wanted) bool { return !bytes.Contains(bytes.ToLower(text), []byte(w.loose)) })
}

// isUnder reports whether all the wanted values stand in an element, as values of attributes or of elements.
func (f filter) isUnder(tree *xmlscan.Document, top int32) bool {
	return !slices.ContainsFunc(f, func(w wanted) bool {
		for e := top; e < tree.Elements[top].Next; e++ {
			if tree.Elements[e].Next == e+1 && loosely(tree.Value(e)) == w.loose {
				return false
			}
			for a := tree.Elements[e].Attr; a < tree.Elements[e].AttrEnd; a++ {
				if loosely(tree.AttrValue(a)) == w.loose {
					return false
				}
			}
		}
		return true
	})
}

// takesKey is takes for something of which only the key is known.
func (f filter) takesKey(p *plan.Plan, key Key) bool {
	return !slices.ContainsFunc(f, func(w wanted) bool {
		return slices.ContainsFunc(key, func(b Binding) bool { return "$"+b.Name == p.Vars[w.variable].Name && loosely(b.Value) != w.loose })
	})
}
