// Package rdfxml reads the statements of RDF/XML from a scanned document, by the grammar of RDF 1.1.
package rdfxml

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

const (
	rdf          = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
	xmlNamespace = "http://www.w3.org/XML/1998/namespace"
	plainLiteral = "http://www.w3.org/2001/XMLSchema#string"
)

// Triple is one statement. Its Object is a literal if it has a Datatype, and else an IRI or a blank node.
type Triple struct{ Subject, Predicate, Object, Datatype, Language string }

// AppendElement appends t as a <triple>.
func (t Triple) AppendElement(xml []byte) []byte {
	xml = append(xml, "<triple"...)
	for i, a := range [][2]string{{"s", t.Subject}, {"p", t.Predicate}, {"o", t.Object}, {"datatype", t.Datatype}, {"lang", t.Language}} {
		if i < 3 || a[1] != "" {
			xml = append(xmlscan.AppendAttrText(append(xml, " "+a[0]+`="`...), a[1]), '"')
		}
	}
	return append(xml, "/>"...)
}

type reader struct {
	*xmlscan.Document
	graph  string
	blanks int
	seen   map[Triple]bool
	visit  func(Triple)
	err    error
}

// scope is the xml:base and xml:lang in force.
type scope struct{ base, language string }

// Read visits each distinct statement of an element: an rdf:RDF, any other that holdsNodes, or
// else one node. The labels of blank nodes start with the name of the graph.
func Read(tree *xmlscan.Document, e int32, holdsNodes bool, graph string, visit func(Triple)) error {
	r := reader{Document: tree, graph: graph, seen: map[Triple]bool{}, visit: visit}
	s := r.scopeAt(e)
	if !holdsNodes && r.URI(e)+r.Local(e) != rdf+"RDF" {
		r.describe(e, r.subject(e, s), s)
		return r.err
	}
	for _, child := range r.children(e) {
		if r.URI(child)+r.Local(child) == rdf+"RDF" {
			r.nodes(r.children(child), r.enter(child, s))
		} else {
			r.nodes([]int32{child}, s)
		}
	}
	return r.err
}

func (r *reader) nodes(elements []int32, outer scope) {
	for _, e := range elements {
		s := r.enter(e, outer)
		r.describe(e, r.subject(e, s), s)
	}
}

func (r *reader) children(e int32) (all []int32) {
	for c := e + 1; c < r.Elements[e].Next; c = r.Elements[c].Next {
		all = append(all, c)
	}
	return all
}

func (r *reader) scopeAt(e int32) scope {
	if e < 0 {
		return scope{}
	}
	return r.enter(e, r.scopeAt(r.Elements[e].Parent))
}

func (r *reader) enter(e int32, s scope) scope {
	if base, ok := r.attribute(e, xmlNamespace, "base"); ok {
		s.base, _, _ = strings.Cut(s.resolve(base), "#")
	}
	if language, ok := r.attribute(e, xmlNamespace, "lang"); ok {
		s.language = strings.ToLower(language)
	}
	return s
}

// resolve leaves a reference as it is if there is no base.
func (s scope) resolve(reference string) string {
	if s.base == "" || reference == "" || reference[0] == '#' {
		return s.base + reference
	}
	base, badBase := url.Parse(s.base)
	relative, bad := url.Parse(reference)
	if badBase != nil || bad != nil || relative.IsAbs() {
		return reference
	}
	resolved := base.ResolveReference(relative).String()
	if !strings.Contains(s.base+reference, "%") {
		resolved, _ = url.PathUnescape(resolved) // An IRI keeps the letters that a URL escapes.
	}
	return resolved
}

// attribute also takes one of RDF's own that has no namespace, as early documents write them.
func (r *reader) attribute(e int32, namespace, local string) (string, bool) {
	for a := r.Elements[e].Attr; a < r.Elements[e].AttrEnd; a++ {
		if r.AttrLocal(a) == local && cmp.Or(r.AttrURI(a), rdf) == namespace {
			return r.AttrValue(a), true
		}
	}
	return "", false
}

func (r *reader) name(e int32) string {
	if r.URI(e) == "" {
		r.fail(e, "has no namespace")
	}
	return r.URI(e) + r.Local(e)
}

func (r *reader) fail(e int32, problem string) {
	if r.err == nil {
		r.err = fmt.Errorf("<%s> %s", r.Local(e), problem)
	}
}

func (r *reader) add(t Triple) {
	if !r.seen[t] {
		r.seen[t] = true
		r.visit(t)
	}
}

func (r *reader) link(subject, predicate, object string) {
	r.add(Triple{Subject: subject, Predicate: predicate, Object: object})
}

func (s scope) literal(subject, predicate, text string) Triple {
	if s.language != "" {
		return Triple{subject, predicate, text, rdf + "langString", s.language}
	}
	return Triple{subject, predicate, text, plainLiteral, ""}
}

func (r *reader) blank() string {
	r.blanks++
	return fmt.Sprintf("_:%s.%d", r.graph, r.blanks)
}

// named returns what an element names by the given attribute or by rdf:nodeID.
func (r *reader) named(e int32, s scope, attribute string) (string, bool) {
	if iri, ok := r.attribute(e, rdf, attribute); ok {
		return s.resolve(iri), true
	}
	label, ok := r.attribute(e, rdf, "nodeID")
	return "_:" + r.graph + "-" + label, ok
}

func (r *reader) subject(e int32, s scope) string {
	if id, ok := r.attribute(e, rdf, "ID"); ok {
		return s.resolve("#" + id)
	}
	if subject, ok := r.named(e, s, "about"); ok {
		return subject
	}
	return r.blank()
}

// describe reads a node element.
func (r *reader) describe(e int32, subject string, s scope) {
	if class := r.name(e); class != rdf+"Description" {
		r.link(subject, rdf+"type", class)
	}
	r.addAll(subject, r.propertyAttributes(e, s))
	r.properties(e, subject, s)
}

func (r *reader) addAll(subject string, triples []Triple) {
	for _, t := range triples {
		t.Subject = subject
		r.add(t)
	}
}

var syntaxAttributes = map[string]bool{"about": true, "ID": true, "nodeID": true, "resource": true, "parseType": true, "datatype": true}

// propertyAttributes returns what the attributes of e state, of a subject that is yet to be given.
func (r *reader) propertyAttributes(e int32, s scope) (all []Triple) {
	for a := r.Elements[e].Attr; a < r.Elements[e].AttrEnd; a++ {
		switch namespace, local := r.AttrURI(a), r.AttrLocal(a); {
		case cmp.Or(namespace, rdf) == rdf && local == "type":
			all = append(all, Triple{Predicate: rdf + local, Object: s.resolve(r.AttrValue(a))})
		case namespace != "" && namespace != xmlNamespace && (namespace != rdf || !syntaxAttributes[local]):
			all = append(all, s.literal("", namespace+local, r.AttrText(a)))
		}
	}
	return all
}

func (r *reader) properties(parent int32, subject string, outer scope) {
	items := 0
	for _, e := range r.children(parent) {
		s, predicate := r.enter(e, outer), r.name(e)
		if predicate == rdf+"li" {
			items++
			predicate = fmt.Sprint(rdf, "_", items)
		}
		t := r.property(e, Triple{Subject: subject, Predicate: predicate}, s)
		if id, ok := r.attribute(e, rdf, "ID"); ok {
			r.addAll(s.resolve("#"+id), []Triple{
				{Predicate: rdf + "type", Object: rdf + "Statement"}, {Predicate: rdf + "subject", Object: subject},
				{Predicate: rdf + "predicate", Object: predicate}, {"", rdf + "object", t.Object, t.Datatype, t.Language},
			})
		}
	}
}

// property gives t its object, and adds it before what is said of that.
func (r *reader) property(e int32, t Triple, s scope) Triple {
	parseType, isParsed := r.attribute(e, rdf, "parseType")
	resource, isNamed := r.named(e, s, "resource")
	children, stated := r.children(e), r.propertyAttributes(e, s)
	describeObject := func() {}
	switch {
	case parseType == "Resource":
		t.Object = r.blank()
		describeObject = func() { r.properties(e, t.Object, s) }
	case parseType == "Collection":
		t.Object = r.cell(children)
		describeObject = func() { r.list(t.Object, children, s) }
	case isParsed:
		t.Object, t.Datatype = string(r.AppendContent(nil, e, false)), rdf+"XMLLiteral"
	case len(children) > 1:
		r.fail(e, "is a property with more than one node in it")
	case len(children) == 1:
		inner := r.enter(children[0], s)
		t.Object = r.subject(children[0], inner)
		describeObject = func() { r.describe(children[0], t.Object, inner) }
	case isNamed || len(stated) > 0 && r.Value(e) == "":
		if t.Object = resource; !isNamed {
			t.Object = r.blank()
		}
		describeObject = func() { r.addAll(t.Object, stated) }
	default:
		t = s.literal(t.Subject, t.Predicate, r.Text(e))
		if datatype, ok := r.attribute(e, rdf, "datatype"); ok {
			t.Datatype, t.Language = s.resolve(datatype), ""
		}
	}
	r.add(t)
	describeObject()
	return t
}

// cell returns the node that stands for a list.
func (r *reader) cell(items []int32) string {
	if len(items) == 0 {
		return rdf + "nil"
	}
	return r.blank()
}

func (r *reader) list(cell string, items []int32, outer scope) {
	for i, e := range items {
		s := r.enter(e, outer)
		item, rest := r.subject(e, s), r.cell(items[i+1:])
		r.link(cell, rdf+"first", item)
		r.link(cell, rdf+"rest", rest)
		r.describe(e, item, s)
		cell = rest
	}
}
