package compose

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

const (
	// typeSeparator divides the types of a subscription that sends several.
	typeSeparator = "|"
	// anyType is the type of an element whose name is not known beforehand.
	anyType = "*"
	// wholeElement is the payload of a forwarded or copied element.
	wholeElement = "."
)

// Service returns the full description of the service with a name, if there is one.
func (c *Catalog) Service(name string) (Service, bool) {
	e := c.entries[name]
	if e == nil {
		return Service{}, false
	}
	s, sent := cloneService(e.Service), resultsOf(e.compiled.Plan)
	s.Pattern = c.withForms(e).exact.Text
	if !s.Declared {
		s.Location, s.Type, s.Payload = sent.subjects(name), "", nil
	}
	if s.Type = cmp.Or(s.Type, strings.Join(sent.types, typeSeparator)); len(s.Payload) == 0 {
		s.Payload = append([]string{}, sent.payload...)
	}
	return s, true
}

// Search yields the services that a filter chooses, in order of name. If after is a name, it starts past that one.
func (c *Catalog) Search(f Filter, after string) iter.Seq[Service] {
	return func(yield func(Service) bool) {
		names := c.sortedNames()
		from, found := slices.BinarySearch(names, after)
		if found {
			from++
		}
		for _, name := range names[from:] {
			if s, ok := c.Service(name); ok && chooses(f, s) && !yield(s) {
				return
			}
		}
	}
}

// results is what the outputs of a plan send.
type results struct {
	types, payload []string
	// plain and routed are set if some go to the subscription's own subject, or below it with TO.
	plain, routed bool
}

func resultsOf(p *plan.Plan) (r results) {
	for _, out := range p.Outputs {
		switch {
		case out.Kind == plan.Set || out.Kind == plan.Delete:
			continue
		case out.Implied && p.Root.Op == plan.Silence:
			r.addSilence(p)
		case out.Kind == plan.Construct:
			r.addItem(p, out.Item)
		case out.Kind == plan.Merge:
			r.addMerged(p, out)
		default:
			for _, block := range out.Blocks {
				r.types, r.payload = withNew(r.types, mainName(p.Blocks[block])), withNew(r.payload, wholeElement)
			}
		}
		r.plain, r.routed = r.plain || len(out.To) == 0, r.routed || len(out.To) > 0
	}
	return r
}

func (r *results) subjects(name string) string {
	var subjects []string
	if r.plain {
		subjects = append(subjects, wire.OutPrefix+name)
	}
	if r.routed {
		subjects = append(subjects, wire.OutPrefix+name+".>")
	}
	return strings.Join(subjects, " ")
}

func (r *results) addSilence(p *plan.Plan) {
	r.types = withNew(r.types, "silence")
	for _, key := range p.Root.Keys {
		r.payload = withNew(r.payload, "@"+strings.TrimPrefix(p.Vars[key].Name, "$"))
	}
}

func (r *results) addMerged(p *plan.Plan, out *plan.Output) {
	r.types = withNew(r.types, out.Into.Local)
	for i, b := range p.Blocks {
		if slices.Contains(out.Blocks, i) || len(out.Blocks) == 0 && b.MemberNeeds&plan.NeedCopy != 0 {
			r.payload = withNew(r.payload, mainName(b))
		}
	}
}

func (r *results) addItem(p *plan.Plan, item *plan.Item) {
	switch item.Kind {
	case plan.Element:
		r.types = withNew(r.types, itemName(item))
		r.addContent("", item)
	case plan.Each, plan.Query, plan.Series, plan.Invoke:
		for _, inner := range item.Items {
			r.addItem(p, inner)
		}
	default:
		r.types, r.payload = withNew(r.types, valueType(p, item)), withNew(r.payload, wholeElement)
	}
}

// valueType is the name of the element that a top item copies, or else of the one that wraps it.
func valueType(p *plan.Plan, item *plan.Item) string {
	name := "result"
	if item.Kind != plan.Value || item.Expr.Op != plan.Read {
		return name
	}
	var search func(*plan.Pattern)
	search = func(pattern *plan.Pattern) {
		if pattern == nil {
			return
		}
		if slices.Contains(pattern.Element, item.Expr.Var) {
			name = lastName(pattern.Path)
		}
		for _, child := range pattern.Children {
			search(child)
		}
	}
	for _, b := range p.Blocks {
		if search(b.Pattern); b.XPath != nil && b.XPathAs == item.Expr.Var {
			name = anyType
		}
		for _, step := range b.Steps {
			search(step.Pattern)
		}
	}
	return name
}

// addContent adds the paths to the attributes and values in an item, which stands at a path that is empty or ends in a slash.
func (r *results) addContent(path string, item *plan.Item) {
	for _, a := range item.Attrs {
		if a.Name.Prefix != "xmlns" && a.Name.String() != "xmlns" {
			r.payload = withNew(r.payload, path+"@"+cmp.Or(a.Name.Local, anyType))
		}
	}
	for _, child := range item.Items {
		switch child.Kind {
		case plan.Element:
			r.addContent(path+itemName(child)+"/", child)
		case plan.Each, plan.Query, plan.Invoke:
			r.addContent(path, child)
		default:
			r.payload = withNew(r.payload, cmp.Or(strings.TrimSuffix(path, "/"), wholeElement))
		}
	}
}

func itemName(item *plan.Item) string {
	if item.Tag != nil {
		return anyType
	}
	return item.Name.Local
}

func mainName(b *plan.Block) string {
	if b.Pattern == nil {
		return anyType
	}
	return lastName(b.Pattern.Path)
}

func lastName(p *plan.Path) string {
	switch p.Op {
	case plan.Named:
		return p.Name.Local
	case plan.Concat:
		return lastName(p.Parts[len(p.Parts)-1])
	}
	return anyType
}

func withNew(all []string, item string) []string {
	if slices.Contains(all, item) {
		return all
	}
	return append(all, item)
}
