package xpaths

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// Work is counted in units, never timed, so that a replay stops the same
// expressions. The allowance is about a second, and grows with the document
// so that a few passes over the largest one always fit.
const (
	baseWork     = 1 << 28
	workPerNode  = 512
	moveCost     = 2
	bytesPerUnit = 2
)

var errTooMuchWork = errors.New("it takes too many steps on this document")

// A walk is one evaluation.
type walk struct {
	*tree
	workLeft int64
}

// spend ends the evaluation once its work is used up.
func (w *walk) spend(work int) {
	w.workLeft -= int64(work)
	if w.workLeft < 0 {
		panic(errTooMuchWork)
	}
}

// read returns a node's string value.
func (w *walk) read(at int32) string {
	const readCost = 8
	value := w.value(&w.nodes[at])
	w.spend(readCost + len(value)/bytesPerUnit)
	return value
}

// maxTrees is how many documents' trees are kept at once. Any other is built
// again when it is next needed.
const maxTrees = 8

// An Evaluator runs expressions. Its zero value is ready, and it belongs to
// one goroutine. It keeps the tree of each document until Reset.
type Evaluator struct {
	// last is the walk of the latest evaluation, and granted the work that it began with.
	last    *walk
	granted int64
	trees   []*tree // most recently used first; past its length, spare ones
}

// Reset forgets every document. It must be called before one is scanned again.
func (v *Evaluator) Reset() {
	v.last = nil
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
	c := v.start(d)
	if x.whole.nodes == nil {
		if x.whole.asBoolean()(c) {
			return []int32{0}, nil
		}
		return nil, nil
	}
	found := x.whole.nodes(c, false)
	for i, at := range found {
		found[i] = c.nearestElement(at)
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

// String returns the string value of x at an element of d. The result does
// not refer to d.
func (v *Evaluator) String(x *Expr, d *xmlscan.Document, element int32) (value string, err error) {
	defer contain(x, &err)
	c := v.start(d)
	c.at = c.elements[element]
	return strings.Clone(x.whole.asText()(c)), nil
}

// contain turns the panic that ends an evaluation into an error.
func contain(x *Expr, err *error) {
	switch cause := recover().(type) {
	case nil:
	case error:
		*err = fmt.Errorf("XPath %q failed: %w", x.source, cause)
	default:
		*err = fmt.Errorf("XPath %q failed: %v", x.source, cause)
	}
}

func (v *Evaluator) start(d *xmlscan.Document) context {
	t := v.treeOf(d)
	v.granted = baseWork + workPerNode*int64(len(t.nodes))
	v.last = &walk{t, v.granted}
	return context{walk: v.last, position: 1, size: 1}
}

// Work returns the units of work that the latest evaluation took. It is valid until Reset.
func (v *Evaluator) Work() int { return int(v.granted - v.last.workLeft) }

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
