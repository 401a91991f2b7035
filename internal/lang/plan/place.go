package plan

import (
	"reflect"
	"slices"
)

// Places lists the positions of all the plan's expressions and steps. Those of a plan with the same Shape correspond to them in turn.
func (p *Plan) Places() []Pos { return placesIn(p, nil) }

// Among returns the position in to that corresponds to p in from, or zero if there is none.
func (p Pos) Among(from, to []Pos) Pos {
	for i, place := range slices.Backward(from) {
		if place == p && len(from) == len(to) {
			return to[i]
		}
	}
	return Pos{}
}

// placesIn appends the positions in a part of a plan.
func placesIn(part any, places []Pos) []Pos {
	var walk func(v reflect.Value)
	walk = func(v reflect.Value) {
		switch {
		case v.Kind() == reflect.Slice:
			for i := range v.Len() {
				walk(v.Index(i))
			}
		case v.Kind() == reflect.Struct:
			for i := range v.NumField() {
				walk(v.Field(i))
			}
		case v.Kind() == reflect.Pointer && !v.IsNil() && v.CanInterface():
			switch x := v.Interface().(type) {
			case *Expr:
				x.Visit(func(e *Expr) { places = append(places, e.Pos) })
				return
			case *Step:
				places = append(places, x.Pos)
			}
			walk(v.Elem())
		}
	}
	walk(reflect.ValueOf(part))
	return places
}
