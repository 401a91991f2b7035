package xpaths

import (
	"strings"
	"unsafe"

	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

type nodeKind uint8

const (
	rootNode nodeKind = iota
	elementNode
	attributeNode
	textNode
	commentNode
	instructionNode
	// anyNode is only in tests of nodes.
	anyNode
)

const none int32 = -1

// maxKeptBytes bounds the memory that a tree keeps for the next document.
const maxKeptBytes = 1 << 20

type node struct {
	kind                          nodeKind
	parent, child, next, previous int32
	end                           int32 // the node after all that is inside
	index                         int32 // of an element or attribute in the document, or of a remark
	from, to                      int32 // the text inside
}

// A remark is a comment or a processing instruction.
type remark struct{ target, text string }

// A tree is a document as XPath sees it.
type tree struct {
	document *xmlscan.Document
	nodes    []node  // in document order, with each element's attributes right after it
	elements []int32 // the node of each element
	remarks  []remark
	text     []byte // all the text in order, so that any element's value is one run of it
}

func (t *tree) build(d *xmlscan.Document) {
	t.release()
	t.document = d
	t.nodes = append(t.nodes, node{kind: rootNode, parent: none, child: none, next: none, previous: none})
	parent, previous := int32(0), none
	d.Walk(func(token xmlscan.Token) {
		switch token.Kind {
		case xmlscan.Start:
			parent, previous = t.addElement(token.Element, parent, previous), none
		case xmlscan.End:
			t.nodes[parent].to, t.nodes[parent].end = int32(len(t.text)), int32(len(t.nodes))
			parent, previous = t.nodes[parent].parent, parent
		case xmlscan.Text:
			previous = t.addChild(textNode, 0, parent, previous)
			t.text = append(t.text, token.Text...)
			t.nodes[previous].to = int32(len(t.text))
		case xmlscan.Comment:
			previous = t.addChild(commentNode, t.addRemark(token), parent, previous)
		case xmlscan.Instruction:
			previous = t.addChild(instructionNode, t.addRemark(token), parent, previous)
		}
	})
	t.nodes[0].to, t.nodes[0].end = int32(len(t.text)), int32(len(t.nodes))
}

func (t *tree) addChild(kind nodeKind, index, parent, previous int32) int32 {
	at := int32(len(t.nodes))
	t.nodes = append(t.nodes, node{
		kind: kind, index: index, from: int32(len(t.text)), end: at + 1,
		parent: parent, child: none, next: none, previous: previous,
	})
	if previous == none {
		t.nodes[parent].child = at
	} else {
		t.nodes[previous].next = at
	}
	return at
}

func (t *tree) addElement(element, parent, previous int32) int32 {
	at := t.addChild(elementNode, element, parent, previous)
	t.elements = append(t.elements, at)
	e := &t.document.Elements[element]
	for a := e.Attr; a < e.AttrEnd; a++ {
		end := int32(len(t.nodes)) + 1
		t.nodes = append(t.nodes, node{kind: attributeNode, index: a, end: end, parent: at, child: none, next: none, previous: none})
	}
	return at
}

func (t *tree) addRemark(token xmlscan.Token) int32 {
	t.remarks = append(t.remarks, remark{token.Target, token.Text})
	return int32(len(t.remarks) - 1)
}

// release lets go of the document.
func (t *tree) release() {
	if cap(t.nodes)*int(unsafe.Sizeof(node{}))+cap(t.text) > maxKeptBytes {
		*t = tree{}
	}
	clear(t.remarks)
	*t = tree{nodes: t.nodes[:0], elements: t.elements[:0], remarks: t.remarks[:0], text: t.text[:0]}
}

// value returns a node's string value, which is valid until release.
func (t *tree) value(n *node) string {
	switch n.kind {
	case attributeNode:
		return t.document.AttrText(n.index)
	case commentNode, instructionNode:
		return t.remarks[n.index].text
	}
	text := t.text[n.from:n.to]
	return unsafe.String(unsafe.SliceData(text), len(text))
}

func (t *tree) local(at int32) string {
	switch n := &t.nodes[at]; n.kind {
	case elementNode:
		return t.document.Local(n.index)
	case attributeNode:
		return t.document.AttrLocal(n.index)
	case instructionNode:
		return t.remarks[n.index].target
	}
	return ""
}

func (t *tree) uri(at int32) string {
	switch n := &t.nodes[at]; n.kind {
	case elementNode:
		return t.document.URI(n.index)
	case attributeNode:
		return t.document.AttrURI(n.index)
	}
	return ""
}

// name is as the document writes it.
func (t *tree) name(at int32) string {
	prefix := ""
	switch n := &t.nodes[at]; n.kind {
	case elementNode:
		prefix = t.document.Prefix(n.index)
	case attributeNode:
		prefix = t.document.AttrPrefix(n.index)
	}
	return strings.TrimPrefix(prefix+":"+t.local(at), ":")
}

// nearestElement returns the element that is or holds a node, or else the root element.
func (t *tree) nearestElement(at int32) int32 {
	for ; at != none; at = t.nodes[at].parent {
		if t.nodes[at].kind == elementNode {
			return t.nodes[at].index
		}
	}
	return 0
}
