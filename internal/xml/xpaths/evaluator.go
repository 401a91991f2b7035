package xpaths

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

var errTooMuchWork = errors.New("it takes too many steps on this document")

// maxTrees is how many documents' trees are kept at once. Any other is built
// again when it is next needed.
const maxTrees = 8

// An Evaluator runs expressions. Its zero value is ready, and it belongs to
// one goroutine. It keeps the tree of each document until Reset.
type Evaluator struct {
	trees []*tree // most recently used first; past its length, spare ones
}

// Reset forgets every document. It must be called before one is scanned again.
func (v *Evaluator) Reset() {
	for _, t := range v.trees {
		t.release()
	}
	v.trees = v.trees[:0]
}

// Select returns the elements that x selects in d, in document order. Any
// other node stands for the nearest element. A value that is not a node-set
// selects the root element if it is true.
func (v *Evaluator) Select(x *Expr, d *xmlscan.Document) (elements []int32, err error) {
	defer contain(x, &err)
	cursor := v.navigate(x, d)
	if !x.isNodeSet {
		if x.selection.Evaluate(cursor).(bool) {
			return []int32{0}, nil
		}
		return nil, nil
	}
	var found []int32
	for nodes := x.selection.Select(cursor); nodes.MoveNext(); {
		found = append(found, cursor.nearestElement(nodes.Current().(*navigator).at))
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

// String returns the string value of x at an element of d. The result does
// not refer to d.
func (v *Evaluator) String(x *Expr, d *xmlscan.Document, element int32) (value string, err error) {
	defer contain(x, &err)
	cursor := v.navigate(x, d)
	cursor.at = cursor.elements[element]
	return strings.Clone(x.text.Evaluate(cursor).(string)), nil
}

// contain turns a panic into an error. The library panics on some arguments,
// and the navigator does so to stop it.
func contain(x *Expr, err *error) {
	switch cause := recover().(type) {
	case nil:
	case error:
		*err = fmt.Errorf("XPath %q failed: %w", x.source, cause)
	default:
		*err = fmt.Errorf("XPath %q failed: %v", x.source, cause)
	}
}

func (v *Evaluator) navigate(x *Expr, d *xmlscan.Document) *navigator {
	t := v.treeOf(d)
	return &navigator{walk: &walk{
		tree:          t,
		showsPrefixes: x.readsPrefixes,
		workLeft:      baseWork + workPerNode*int64(len(t.nodes)),
	}}
}

func (v *Evaluator) treeOf(d *xmlscan.Document) *tree {
	i := slices.IndexFunc(v.trees, func(t *tree) bool { return t.document == d })
	if i < 0 {
		i = v.spareTree()
		v.trees[i].build(d)
	}
	t := v.trees[i]
	copy(v.trees[1:i+1], v.trees[:i])
	v.trees[0] = t
	return t
}

// spareTree returns the position of a tree that may be overwritten.
func (v *Evaluator) spareTree() int {
	if v.trees == nil {
		v.trees = make([]*tree, 0, maxTrees)
	}
	last := min(len(v.trees), maxTrees-1)
	v.trees = v.trees[:last+1]
	if v.trees[last] == nil {
		v.trees[last] = new(tree)
	}
	return last
}
