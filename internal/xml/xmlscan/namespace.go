package xmlscan

import (
	"cmp"
	"slices"
	"sort"
	"strings"
)

const (
	xmlNamespace   = "http://www.w3.org/XML/1998/namespace"
	xmlnsNamespace = "http://www.w3.org/2000/xmlns/"

	// Up to fewBindings are searched one by one, and more through an index.
	fewBindings = 16
)

// A binding is one namespace declaration. A Document lists them in document order.
type binding struct {
	prefix, uri string
	owner       int32 // the element that declares it, or -1
	hides       int32 // the binding that the prefix had before, or unbound
	id          int32 // the same for equal URIs, or 0 until namespaceID is asked
	needed      bool  // by the copy that is being made
}

// Every document begins with two bindings.
const (
	unbound = iota - 1
	noNamespace
	xmlBinding
	builtInBindings
)

// A scope is the namespaces in force at the point that a scan has reached.
type scope struct {
	unprefixed int32   // the binding of names with no prefix
	owner      int32   // the innermost open element that declares any, or -1
	declared   []int32 // the bindings of the open elements, outermost first
	byPrefix   map[string]int32
	byURI      map[string]int32
}

func (d *Document) resetNamespaces() {
	if len(d.bindings) == 0 {
		d.bindings = append(d.bindings,
			binding{owner: -1, hides: unbound},
			binding{prefix: "xml", uri: xmlNamespace, owner: -1, hides: unbound})
	}
	d.bindings = d.bindings[:builtInBindings]
	sc := &d.work.scope
	sc.unprefixed, sc.owner, sc.declared = noNamespace, -1, sc.declared[:0]
	sc.byPrefix, sc.byURI = emptied(sc.byPrefix), emptied(sc.byURI)
}

// emptied clears a map, or drops one so large that clearing it would tax each later document.
func emptied(m map[string]int32) map[string]int32 {
	const worthKeeping = 256
	switch {
	case len(m) > worthKeeping:
		return nil
	case len(m) > 0:
		clear(m)
	}
	return m
}

func isNamespaceDeclaration(name string) bool {
	return strings.HasPrefix(name, "xmlns") && (len(name) == len("xmlns") || name[len("xmlns")] == ':')
}

// declare brings into force the declaration a of the element e.
func (d *Document) declare(e int32, a *node) *fault {
	b := binding{uri: d.content(a), owner: e}
	if a.local != a.name {
		b.prefix = d.local(a)
	}
	if a.value != verbatim {
		b.uri = d.decodeAttr(b.uri)
	}
	b.hides = d.inForce(b.prefix)
	switch at := int(a.name); {
	case b.hides != unbound && d.bindings[b.hides].owner == e:
		return d.duplicate(a, a)
	case b.prefix == "xmlns" || b.uri == xmlnsNamespace:
		return faultAt(at, "the prefix xmlns and its namespace %s cannot be declared", xmlnsNamespace)
	case (b.prefix == "xml") != (b.uri == xmlNamespace):
		return faultAt(at, "the prefix xml and the namespace %s belong only to each other", xmlNamespace)
	case b.prefix != "" && b.uri == "":
		return faultAt(at, "the prefix %s is declared with an empty namespace", brief(b.prefix))
	}
	sc, index := &d.work.scope, int32(len(d.bindings))
	d.bindings = append(d.bindings, b)
	sc.declared, sc.owner = append(sc.declared, index), e
	sc.bind(b.prefix, index)
	if len(sc.declared) > fewBindings && len(sc.byPrefix) == 0 {
		d.indexScope()
	}
	return nil
}

// indexScope starts the use of byPrefix, which then never becomes empty during this scan.
func (d *Document) indexScope() {
	sc := &d.work.scope
	if sc.byPrefix == nil {
		sc.byPrefix = map[string]int32{}
	}
	sc.byPrefix["xml"] = xmlBinding
	for _, b := range sc.declared {
		sc.bind(d.bindings[b].prefix, b)
	}
}

func (sc *scope) bind(prefix string, b int32) {
	if prefix == "" {
		sc.unprefixed = b
	} else if len(sc.byPrefix) > 0 {
		sc.byPrefix[prefix] = b
	}
}

// leaveScope ends the declarations of the scope's owner.
func (d *Document) leaveScope() {
	sc := &d.work.scope
	for ; len(sc.declared) > 0; sc.declared = sc.declared[:len(sc.declared)-1] {
		b := &d.bindings[sc.declared[len(sc.declared)-1]]
		if b.owner != sc.owner {
			sc.owner = b.owner
			return
		}
		sc.bind(b.prefix, b.hides)
	}
	sc.owner = -1
}

// inForce returns the binding that a prefix has at this point of the scan.
func (d *Document) inForce(prefix string) int32 {
	sc := &d.work.scope
	if prefix == "" {
		return sc.unprefixed
	}
	if len(sc.byPrefix) > 0 {
		if b, known := sc.byPrefix[prefix]; known {
			return b
		}
		return unbound
	}
	for _, b := range slices.Backward(sc.declared) {
		if d.bindings[b].prefix == prefix {
			return b
		}
	}
	if prefix == "xml" {
		return xmlBinding
	}
	return unbound
}

// resolve finds the binding of a name that has a prefix.
func (d *Document) resolve(n *node) *fault {
	prefix := d.text[n.name : n.local-1]
	if n.binding = d.inForce(prefix); n.binding != unbound {
		return nil
	}
	if prefix == "xmlns" {
		return faultAt(int(n.name), "an element cannot have the prefix xmlns")
	}
	return faultAt(int(n.name), `undeclared prefix %s in %s; declare it with xmlns:%[1]s="…"`, brief(prefix), brief(d.name(n)))
}

// namespaceID numbers an attribute's namespace, so that a long URI is read only once.
func (d *Document) namespaceID(index int32) int32 {
	b, sc := &d.bindings[index], &d.work.scope
	if b.uri == "" || b.prefix == "xml" {
		return min(index, xmlBinding)
	}
	if b.id == 0 {
		if sc.byURI == nil {
			sc.byURI = map[string]int32{}
		}
		b.id = cmp.Or(sc.byURI[b.uri], index)
		sc.byURI[b.uri] = b.id
	}
	return b.id
}

// A rebinding says what binding a prefix has from an element on, in document order.
type rebinding struct {
	prefix        string
	from, binding int32
}

// bindingAt returns the declaration of a prefix that is in force at e, after the scan.
// Where there is none it returns unbound or a built-in binding.
func (d *Document) bindingAt(prefix string, e int32) int32 {
	if len(d.bindings) <= fewBindings {
		for i := len(d.bindings) - 1; i >= builtInBindings; i-- {
			if b := &d.bindings[i]; b.prefix == prefix && b.owner <= e && e < d.Elements[b.owner].Next {
				return int32(i)
			}
		}
		return unbound
	}
	if len(d.timeline) == 0 {
		d.buildTimeline()
	}
	after := sort.Search(len(d.timeline), func(i int) bool {
		return compareRebindings(d.timeline[i], rebinding{prefix: prefix, from: e}) > 0
	})
	if after == 0 || d.timeline[after-1].prefix != prefix {
		return unbound
	}
	return d.timeline[after-1].binding
}

func compareRebindings(a, b rebinding) int {
	return cmp.Or(strings.Compare(a.prefix, b.prefix), cmp.Compare(a.from, b.from))
}

// buildTimeline sorts the rebindings. Of those at one element the last counts, so
// scopes end from the inside out, and then new ones begin.
func (d *Document) buildTimeline() {
	declared := d.bindings[builtInBindings:]
	for _, b := range slices.Backward(declared) {
		d.timeline = append(d.timeline, rebinding{b.prefix, d.Elements[b.owner].Next, b.hides})
	}
	for i, b := range declared {
		d.timeline = append(d.timeline, rebinding{b.prefix, b.owner, int32(i + builtInBindings)})
	}
	slices.SortStableFunc(d.timeline, compareRebindings)
}
