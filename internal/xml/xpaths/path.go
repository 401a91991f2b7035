package xpaths

import (
	"slices"
	"strings"
)

var (
	nodeTypes   = []string{"node", "text", "comment", "processing-instruction"}
	reverseAxes = []string{"ancestor", "ancestor-or-self", "preceding", "preceding-sibling"}
	forwardAxes = []string{
		"attribute", "child", "descendant", "descendant-or-self",
		"following", "following-sibling", "parent", "self",
	}
)

// anyInstruction stands for processing-instruction(), which the library takes
// to mean elements.
const anyInstruction = "node()[local-name()!='' and not(self::*)]"

// path parses a location path, or a primary expression and the steps after it.
func (r *rewriter) path() fragment {
	var f fragment
	switch t := r.peek(0); {
	case r.atPrimary():
		f = r.filtered()
	case t.is("/") && !startsStep(r.peek(1)):
		r.take()
		return fragment{text: "(/)"}
	case !t.is("/") && !t.is("//"):
		r.step(&f)
	}
	for r.peek(0).is("/") || r.peek(0).is("//") {
		f.text += r.take().text
		r.step(&f)
	}
	return f
}

func (r *rewriter) atPrimary() bool {
	t := r.peek(0)
	if t.kind == nameToken {
		return r.peek(1).is("(") && !slices.Contains(nodeTypes, t.text)
	}
	return t.kind == numberToken || t.kind == stringToken || t.is("(") || t.is("$")
}

func startsStep(t token) bool {
	return t.kind == nameToken || t.is("*") || t.is("@") || t.is(".") || t.is("..")
}

// step parses one step and adds it to the path.
func (r *rewriter) step(path *fragment) {
	if r.peek(0).is(".") || r.peek(0).is("..") {
		path.text += r.take().text + r.predicates()
		return
	}
	axis := r.axis()
	test := r.nodeTest()
	predicates := r.predicates()

	// The library moves the context node to walk these two axes, and to count
	// positions in any step but the first.
	if axis == "following" || axis == "preceding" || path.text != "" && predicates != "" && mayCount(predicates) {
		path.movesContext = true
	}
	path.reversed = path.reversed || slices.Contains(reverseAxes, axis)
	path.text += axis + "::" + test + predicates
}

// mayCount reports whether the library may treat predicates as positional,
// which it does for numbers and for the result of any function.
func mayCount(predicates string) bool {
	return strings.ContainsAny(predicates, "0123456789(+-*") ||
		strings.Contains(predicates, " div ") || strings.Contains(predicates, " mod ")
}

func (r *rewriter) axis() string {
	if r.accept("@") {
		return "attribute"
	}
	if r.peek(0).kind != nameToken || !r.peek(1).is("::") {
		return "child"
	}
	name := r.take()
	r.take()
	switch {
	case name.text == "namespace":
		r.fail(name, "namespace-uri() must stand in for the namespace axis")
	case !slices.Contains(forwardAxes, name.text) && !slices.Contains(reverseAxes, name.text):
		r.fail(name, "unknown axis %q", name.text)
	}
	return name.text
}

func (r *rewriter) nodeTest() string {
	if r.accept("*") {
		return "*"
	}
	if r.peek(0).kind != nameToken {
		r.want("a name or an expression")
		return ""
	}
	name := r.take()
	if slices.Contains(nodeTypes, name.text) && r.accept("(") {
		return r.typeTest(name.text)
	}
	return r.nameTest(name)
}

func (r *rewriter) typeTest(nodeType string) string {
	test := nodeType + "()"
	if nodeType == "processing-instruction" {
		test = anyInstruction
		if r.peek(0).kind == stringToken {
			test += "[local-name()=" + r.take().text + "]"
		}
	}
	r.expect(")")
	return test
}

// nameTest leaves to the library the names that it matches rightly, and
// spells out the others as predicates.
func (r *rewriter) nameTest(name token) string {
	prefix, local, prefixed := strings.Cut(name.text, ":")
	if !prefixed {
		if r.showsPrefixes || !isASCII(name.text) {
			return "*[local-name()='" + name.text + "']"
		}
		return name.text
	}
	uri, declared := r.namespaces[prefix]
	switch {
	case !declared:
		r.fail(name, "no NAMESPACE declares the prefix %q", prefix)
	case local == "*":
		return "*[namespace-uri()=" + literal(uri) + "]"
	case !isASCII(name.text):
		return "*[local-name()='" + local + "' and namespace-uri()=" + literal(uri) + "]"
	}
	return name.text
}

// isASCII reports whether a name is safe from the library's lexer, which
// knows only the letters of an early edition of XML.
func isASCII(name string) bool {
	return !strings.ContainsFunc(name, func(c rune) bool { return c > '~' })
}

// literal writes s as an expression. XPath has no way to escape a quote.
func literal(s string) string {
	if !strings.Contains(s, "'") {
		return "'" + s + "'"
	}
	return "concat('" + strings.ReplaceAll(s, "'", `',"'",'`) + "')"
}
