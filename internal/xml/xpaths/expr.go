// Package xpaths evaluates XPath 1.0 over scanned documents.
//
// An expression is compiled to closures. A node is its number in document order, and a node-set is a sorted list.
// A name with no prefix matches that local name in any namespace, and a prefix stands for its URI.
package xpaths

import (
	"maps"
	"slices"
)

const xmlNamespace = "http://www.w3.org/XML/1998/namespace"

// An Expr is a compiled expression. It is immutable and safe to share.
type Expr struct {
	source     string
	namespaces []string

	whole  term
	misuse error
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
	x := &Expr{source: source}
	for _, prefix := range slices.Sorted(maps.Keys(namespaces)) {
		x.namespaces = append(x.namespaces, prefix+"="+namespaces[prefix])
	}
	p := parser{tokens: tokens, namespaces: known}
	x.whole, err = p.whole()
	if err != nil {
		return nil, err
	}
	x.misuse = p.misuse
	return x, nil
}

// Misuse returns a mistake, such as count(1), that fails whatever evaluation reaches it, or nil.
func (x *Expr) Misuse() error { return x.misuse }

// String returns the expression as it was written.
func (x *Expr) String() string { return x.source }

// Namespaces returns those that it was compiled with, each as prefix=URI, in order.
func (x *Expr) Namespaces() []string { return x.namespaces }
