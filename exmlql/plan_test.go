package exmlql_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// describer prints the parts of a plan briefly.
type describer struct{ *plan.Plan }

func describe(t *testing.T, query string) describer { return describer{inside(parse(t, query)).Plan} }

func (d describer) vars(vars []plan.Var) string {
	names := make([]string, len(vars))
	for i, v := range vars {
		if names[i] = d.Vars[v].Name; names[i] == "" {
			names[i] = "_"
		}
	}
	return strings.Join(names, "")
}

// reads names what some expressions read, after a label if there are any.
func (d describer) reads(label string, exprs ...*plan.Expr) string {
	if len(exprs) == 0 {
		return ""
	}
	var vars []plan.Var
	for _, e := range exprs {
		e.Visit(func(part *plan.Expr) {
			if part.Var != plan.NoVar {
				vars = append(vars, part.Var)
			}
		})
	}
	return label + d.vars(vars)
}

func (d describer) node(n *plan.Node) string {
	var text string
	if n.Op == plan.Leaf {
		text = d.Blocks[n.Block].Name
	} else {
		text = strings.Fields("- -> ; : || any | timing repeat deadline lookback silence every session over")[n.Op] + "(" + d.children(n) + ")"
		text += []string{"", " recent", " continuous", " cumulative", " globe", " exclusive"}[n.Context]
	}
	if n.Window != plan.Forever {
		text += " " + n.Window.String()
	}
	return text + d.reads(" if ", n.Predicates...) + d.reads(" then ", n.After...)
}

func (d describer) children(n *plan.Node) string {
	var parts []string
	for _, operand := range n.Operands {
		parts = append(parts, d.node(operand))
	}
	for _, g := range n.Guards {
		text := []string{"not ", "all ", "some "}[g.Kind] + d.node(g.Operand)
		switch {
		case g.Early:
			text += " early"
		case g.ByWindow:
			text += " by window"
		case g.Until != nil:
			text += d.reads(" until ", g.Until)
		case g.For != 0:
			text += " for " + g.For.String()
		}
		parts = append(parts, text+d.reads(" if ", g.Predicates...))
	}
	return strings.Join(parts, ", ")
}

func TestGraphs(t *testing.T) {
	for conditions, want := range map[string]string{
		"#A, #B, #C WITHIN 5s":                   ";(;(#A, #B) 5s, #C) 5s",
		"#A | #B AND #C":                         "|(#A, any(#B, #C))",
		"(#A WITHIN 1s) : #B || #C":              "||(:(#A 1s, #B), #C)",
		"(#A ; #B RECENT) -> #C WITHIN 5s":       "->(;(#A, #B) recent 5s, #C) 5s",
		"#A ; #B ; #C EXCLUSIVE":                 ";(;(#A, #B) continuous, #C) exclusive",
		"#A ; #B | #C{2} EXCLUSIVE":              "|(;(#A, #B) exclusive, repeat(#C) exclusive) exclusive",
		"#A ; #B ; NOT (#C{2}) FOR 1s EXCLUSIVE": "deadline(;(#A, #B) exclusive, not repeat(#C) continuous for 1s) exclusive",
		"NOT #A ; #B ; #C WITHIN 5s":             ";(lookback(#B, not #A for 5s) 5s, #C) 5s",
		"#A ; NOT #B ; #C+ UNTIL $a WITHIN 5s":   "deadline(#A, not #B by window, some #C until $a) 5s",
		"#A ; NOT #B FOR 1s ; NOT #C -> #B":      "->(deadline(#A, not #B for 1s), #B, not #C early)",
		"(NOT #A FOR 1s) AND #B* OVER 1s | #C":   "|(any(silence(#A), over(#B)), #C)",

		"$a < $b AND $b < $c, #A ; #B ; #C":      ";(;(#A, #B) if $a$b, #C) if $b$c",
		"$a < $b, $b < $c, #A ; NOT #B ; #C":     ";(#A, #C, not #B if $a$b$b$c)",
		"$b < $c, #A ; #B* ; #C* WITHIN 5s":      "deadline(#A, all #B by window, all #C by window) 5s then $b$c",
		"$a < $b, $b < $c, (#A ⊥ #B) #C":         "timing(#A, #B, #C) if $a$b then $b$c",
		"$b < $c, #A ; NOT (#B ; #C) FOR 1s":     "deadline(#A, not ;(#B, #C) if $b$c for 1s)",
		"exists($a) OR exists($b), #A | #B | #C": "|(|(#A, #B) if $a$b, #C)",

		"$a < $b, #A ; #B | #A ; NOT #B FOR 1s | #C": "|(|(;(#A, #B) if $a$b, deadline(#A, not #B for 1s if $a$b)), #C)",
		"$a < $b, #A ; NOT #B FOR 1s ; #B | #C":      "|(;(deadline(#A, not #B for 1s if $a$b), #B) if $a$b, #C)",
	} {
		d := describe(t, "WHERE <a v=$a/> #A, <b v=$b/> #B, <c v=$c/> #C, "+conditions)
		if got := d.node(d.Root); got != want {
			t.Errorf("%s\n got: %s\nwant: %s", conditions, got, want)
		}
	}
}

func TestPredicatesOutsideTheGraph(t *testing.T) {
	d := describe(t, `WHERE <a k=$k v=$a/> #A, <c k=$k v=$c/> #C, $k != 1, $a < $c, finish() > $a TRIGGER #C`)
	got := d.steps(d.Blocks[0]) + "; " + d.steps(d.Blocks[1]) + d.reads("; trigger ", d.Outputs[0].Predicates...) + d.reads("; final ", d.Final...)
	if want := "if $k; if $k; trigger $a$c; final $a"; got != want || !d.PerDocument {
		t.Errorf("got %s, want %s, with one detection for each document", got, want)
	}
}

func (d describer) steps(b *plan.Block) string {
	var parts []string
	for _, s := range b.Steps {
		switch {
		case s.Kind == plan.Filter:
			parts = append(parts, d.reads("if ", s.Expr))
		case s.Pattern == nil:
			parts = append(parts, "let "+d.vars([]plan.Var{s.Var})+"("+d.vars(s.Reads)+")"+d.vars(s.Given))
		case s.Not:
			parts = append(parts, "not <"+s.Pattern.Path.Name.Local+">"+d.vars(s.Given))
		default:
			parts = append(parts, "<"+s.Pattern.Path.Name.Local+">"+d.vars(s.Given))
		}
	}
	return strings.Join(parts, ", ")
}

func TestSteps(t *testing.T) {
	for conditions, want := range map[string]string{
		`NOT <n k=$k y=$y z=$z/>, <b k=$k y=$y/>, $y > 1, $k > 1`: "if $k, <b>$k, if $y, not <n>$k$y",
		`LET $l = lower($y), <b y=$y/> IN TABLE t`:                "<b>, let $l($y)",
		`LET $k = lower($e)`:                                      "let $k($e)$k",
		`<b>!<c y=$y/></>, <d y=$y/>`:                             "<d>, <b>$y",
		`<other/> #B, <c/> IN $f, <b>$f</> IN $e`:                 "<b>, <c>",
		`<b/> IN "s", <c/> IN "t", <d/>`:                          "<b>",
	} {
		d := describe(t, `WHERE <a k=$k/> ELEMENT_AS $e IN "s" #A, `+conditions)
		if got := d.steps(d.Blocks[0]); got != want {
			t.Errorf("%s\n got: %s\nwant: %s", conditions, got, want)
		}
	}
}

func needs(n plan.Need) (letters string) {
	for i, letter := range "vcsdeb" {
		if n&(1<<i) != 0 {
			letters += string(letter)
		}
	}
	return letters
}

// The letters stand for value, copy, search, document, envelope and bytes.
func TestWhatABlockKeeps(t *testing.T) {
	for rest, want := range map[string]string{
		`CONSTRUCT <r/>`:                                "$k:v",
		`, $v > 1, <x/> IN $e CONSTRUCT <r/>`:           "$k:v",
		`CONSTRUCT <r v=$v n={count($c)}/>`:             "$k:v $v:v $c:",
		`CONSTRUCT <r>$v$c$e</>`:                        "$k:v $v:v $c:vc $e:c",
		`CONSTRUCT <r>{xpath($e, "..")}</>`:             "$k:v $e: _:v",
		`CONSTRUCT <r>$e{xpath($e, "..")}</>`:           "$k:v $e:c _:v",
		`CONSTRUCT <r>{xpath($k, "..")}</>`:             "$k:vd",
		`CONSTRUCT {WHERE <x>$x</> IN $e CONSTRUCT $x}`: "$k:v $e:s",
		`CONSTRUCT <r>{subject(#A)}</>`:                 "$k:v #A:e",
		`CONSTRUCT <r>{count(#A)}</>`:                   "$k:v #A:",
		`FORWARD #B`:                                    "$k:v",
		`FORWARD #A`:                                    "$k:v members:b",
		``:                                              "$k:v members:c",

		`CONSTRUCT {WHERE <x>$x</> IN $e CONSTRUCT {xpath($x, "/*/@id")}}`: "$k:v $e:sd",
	} {
		d := describe(t, `WHERE <a k=$k v=$v>$c</> ELEMENT_AS $e #A, <b k=$k/> #B `+rest)
		var parts []string
		for _, v := range d.Blocks[0].Keep {
			parts = append(parts, d.vars([]plan.Var{v})+":"+needs(d.Vars[v].KeptNeeds))
		}
		if members := needs(d.Blocks[0].MemberNeeds); members != "" {
			parts = append(parts, "members:"+members)
		}
		if got := strings.Join(parts, " "); got != want {
			t.Errorf("%s\n got: %s\nwant: %s", rest, got, want)
		}
	}
}

func TestBlockListsItsConstants(t *testing.T) {
	d := describe(t, `WHERE <a k=$k m="0"/> IN "one" #A, <b k=$k>2</> #B, $k != 3, matches($k, "x") CONSTRUCT <r>4</>`)
	if got := fmt.Sprint(d.Blocks[0].Params, d.Blocks[1].Params); got != "[0 1 3 4] [2 3 4]" {
		t.Errorf("got %s", got)
	}
}
