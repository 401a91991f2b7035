// Package xpaths evaluates XPath 1.0 over scanned documents.
//
// The work is done by github.com/antchfx/xpath. This package checks an
// expression against the grammar first, since the library accepts more than
// that, and hands it an equivalent one that avoids the library's faults.
// Names follow the rule of patterns: a name with no prefix matches that local
// name in any namespace, and a prefix stands for its URI.
package xpaths

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/antchfx/xpath"
)

const xmlNamespace = "http://www.w3.org/XML/1998/namespace"

// An Expr is a compiled expression. It is immutable and safe to share.
type Expr struct {
	source     string
	namespaces []string

	// The library keeps state in a compiled expression, but copies it for
	// Select and for the arguments of a function. So these two are safe to
	// share as long as they are used in no other way.
	selection *xpath.Expr // a node-set, or a call of boolean()
	text      *xpath.Expr // a call of string()

	isNodeSet     bool
	readsPrefixes bool
}

// Compile checks and compiles an expression. The namespaces map prefixes to
// URIs; the prefix xml is built in.
func Compile(source string, namespaces map[string]string) (*Expr, error) {
	known := map[string]string{}
	maps.Copy(known, namespaces)
	known["xml"] = xmlNamespace

	tokens, err := tokenize(source)
	if err != nil {
		return nil, err
	}
	x := &Expr{source: source, readsPrefixes: readsPrefixes(tokens)}
	for _, prefix := range slices.Sorted(maps.Keys(namespaces)) {
		x.namespaces = append(x.namespaces, prefix+"="+namespaces[prefix])
	}
	r := rewriter{tokens: tokens, namespaces: known, showsPrefixes: x.readsPrefixes}
	whole, err := r.rewrite()
	if err != nil {
		return nil, err
	}

	x.isNodeSet = whole.kind == nodeSet
	selection := "boolean(" + whole.text + ")"
	if x.isNodeSet {
		r = rewriter{tokens: tokens, namespaces: known, showsPrefixes: x.readsPrefixes, anyOrder: true}
		selection = r.expression().text
	}
	if x.selection, err = compile(selection, known); err != nil {
		return nil, err
	}
	if x.text, err = compile("string("+whole.text+")", known); err != nil {
		return nil, err
	}
	return x, nil
}

func compile(source string, namespaces map[string]string) (*xpath.Expr, error) {
	compiled, err := xpath.CompileWithNS(source, namespaces)
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "xpath: "))
	}
	return compiled, nil
}

// String returns the expression as it was written.
func (x *Expr) String() string { return x.source }

// Namespaces returns those that it was compiled with, each as prefix=URI, in order.
func (x *Expr) Namespaces() []string { return x.namespaces }

// readsPrefixes reports whether the expression calls a function that needs
// the prefixes that the document uses. For all others the navigator hides
// them, which is what makes a bare name match in any namespace.
func readsPrefixes(tokens []token) bool {
	for i, t := range tokens {
		if t.kind == nameToken && (t.text == "name" || t.text == "lang") && tokens[i+1].is("(") {
			return true
		}
	}
	return false
}
