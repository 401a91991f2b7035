package form

import (
	"slices"
	"strconv"

	"github.com/exmlql/exmlqld/internal/lang/value"
)

func (t *term) String() string {
	var w printer
	w.term(t)
	return w.String()
}

func printValue(v value.Value) string {
	switch v.Kind() {
	case value.Text:
		return strconv.Quote(v.String())
	case value.Time:
		return "time " + v.String()
	}
	return v.String()
}

func (w *printer) terms(all []*term, joint string, write func(*term)) {
	for i, t := range all {
		if i > 0 {
			w.write(joint)
		}
		write(t)
	}
}

func (w *printer) term(t *term) {
	switch {
	case t.isExpression():
		w.expression(t)
	case t.kind >= attributeTerm:
		w.pattern(t)
	default:
		w.blockPart(t)
	}
	if t.rank > 0 {
		w.write("~", strconv.Itoa(t.rank))
	}
}

func (w *printer) blockPart(t *term) {
	switch t.kind {
	case blockTerm:
		if len(t.args) == 1 && t.args[0].text == "" && t.args[0].args[0].kind == elementTerm {
			w.term(t.args[0])
			return
		}
		w.write("[")
		w.terms(t.args, ", ", w.term)
		w.write("]")
	case sourceTerm:
		if w.term(t.args[0]); t.text != "" {
			w.write(" IN ", strconv.Quote(t.text))
		}
	case extensionTerm:
		if w.terms(t.args, " IN ", w.term); t.text != "" {
			w.write(" IN TABLE ", t.text)
		}
	case letTerm:
		w.write("LET ")
		w.terms(t.args, " "+t.text+" ", w.term)
	case atTerm:
		w.write("AT ")
		w.terms(t.args, " TO ", w.term)
		w.write(" LATE ", t.text)
	}
}

func (w *printer) pattern(t *term) {
	switch t.kind {
	case elementTerm:
		w.element(t)
	case attributeTerm:
		if w.write(t.text, "="); len(t.args) == 0 {
			w.write("*")
		}
		w.terms(t.args, "", w.term)
	case equalsTerm:
		w.term(t.args[0])
	case bindingTerm:
		if t.text != bindsContent {
			w.write(t.text, " ")
		}
		w.term(t.args[0])
	case xpathTerm:
		w.write("XPATH ", t.text)
		w.spaced(t.args)
	case optionalTerm:
		w.term(t.args[0])
		w.write("?")
	case negatedTerm:
		w.write("!")
		w.term(t.args[0])
	}
}

func (w *printer) spaced(all []*term) {
	for _, t := range all {
		w.write(" ")
		w.term(t)
	}
}

func (t *term) standsInTag() bool {
	return t.kind == attributeTerm || t.kind == bindingTerm && t.text != bindsContent || t.kind == optionalTerm && t.args[0].kind == attributeTerm
}

func (w *printer) element(t *term) {
	w.write("<", t.text)
	w.spaced(slices.DeleteFunc(slices.Clone(t.args), func(part *term) bool { return !part.standsInTag() }))
	content := slices.DeleteFunc(slices.Clone(t.args), (*term).standsInTag)
	if len(content) == 0 {
		w.write("/>")
		return
	}
	w.write(">")
	w.terms(content, "", w.term)
	w.write("</>")
}

func (w *printer) expression(t *term) {
	switch t.kind {
	case variableTerm:
		w.write(t.variable.name)
	case constantTerm:
		w.write(t.text)
	case callTerm, setTerm:
		w.write(t.text, "(")
		w.terms(t.args, ", ", w.term)
		w.write(")")
	default:
		w.terms(t.args, " "+t.text+" ", w.operandTerm)
	}
}

func (w *printer) operandTerm(t *term) {
	if t.kind != infixTerm && t.kind != commutativeTerm {
		w.term(t)
		return
	}
	w.write("(")
	w.term(t)
	w.write(")")
}
