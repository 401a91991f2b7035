package xmlscan

import "strings"

const doctypeOpen = "<!DOCTYPE"

// A dtd is what a document's internal subset declares. Nothing outside the document is ever read.
type dtd struct {
	expander
	standalone bool
	// partial is set if there are declarations outside the document, and
	// stopped once those could override what the document goes on to declare.
	partial, stopped bool

	entities, parameters map[string]*entity
	elements             map[string]*attributeList
}

type entity struct {
	reference          string // as it is written, for messages
	text               string
	external, unparsed bool
	expanding          bool
}

type attributeList struct {
	byName   map[string]*attributeRule
	defaults []*attributeRule
}

type attributeRule struct {
	name string
	// tokenized values have their spaces collapsed.
	tokenized bool
	isID      bool
	// fallback is the default as it is written into a tag.
	fallback string
	// givenIn numbers the last tag that had the attribute.
	givenIn int
}

func newDTD(limits *Limits, declared *declaration) *dtd {
	return &dtd{expander: expander{limits: limits, version11: declared.version11}, standalone: declared.standalone}
}

func (t *dtd) changesContent() bool {
	return t != nil && len(t.entities)+len(t.elements) > 0
}

func (t *dtd) declares(name string) bool { return t != nil && t.entities[name] != nil }

func (t *dtd) undeclared(at int, name string) *fault {
	if t != nil && t.partial {
		return faultAt(at, "undeclared entity &%s; (declarations outside the document are never read)", brief(name))
	}
	return faultAt(at, "undeclared entity &%s;", brief(name))
}

// read reads the DOCTYPE at s[i], and returns its end.
func (t *dtd) read(s string, i int) (int, *fault) {
	c := &cursor{s: s, i: i + len(doctypeOpen)}
	c.needSpace()
	c.qualifiedName()
	if c.space() && c.externalID(false) {
		t.partial = true
		c.space()
	}
	if c.take("[") {
		t.declarations(c)
		c.need("]")
		c.space()
	}
	c.need(">")
	return c.i, c.fault
}

func (t *dtd) declarations(c *cursor) {
	for c.space(); c.fault == nil && c.i < len(c.s) && !c.at("]"); c.space() {
		switch {
		case c.at(commentOpen) || c.at(instructionOpen):
			c.advance(unnoted.skipMarkup(c.s, c.i))
			continue
		case c.at("%"):
			t.includeParameter(c, t.declarationsOfEntity)
			continue
		case c.take("<!ENTITY"):
			t.entityDeclaration(c)
		case c.take("<!ATTLIST"):
			t.attributeListDeclaration(c)
		case c.take("<!ELEMENT"):
			c.elementDeclaration()
		case c.take("<!NOTATION"):
			c.notationDeclaration()
		default:
			c.expected("a declaration or ]")
		}
		c.space()
		c.need(">")
	}
}

func (t *dtd) declarationsOfEntity(c *cursor) {
	if t.declarations(c); c.i < len(c.s) {
		c.expected("a declaration")
	}
}

// includeParameter passes a reference to a parameter entity, and has read go through its text.
func (t *dtd) includeParameter(c *cursor, read func(*cursor)) {
	at := c.i
	c.need("%")
	name := c.name()
	c.need(";")
	switch e := t.parameters[name]; {
	case c.fault != nil:
	case e == nil && t.standalone:
		c.fault = faultAt(at, "undeclared entity %%%s;", brief(name))
	case e == nil || e.external:
		t.partial, t.stopped = true, !t.standalone
	default:
		c.fault = t.include(e, at, func() *fault {
			inner := &cursor{s: e.text}
			read(inner)
			return inner.fault
		})
	}
}

func (t *dtd) entityDeclaration(c *cursor) {
	c.needSpace()
	table, sign := &t.entities, "&"
	if c.take("%") {
		table, sign = &t.parameters, "%"
		c.needSpace()
	}
	name := c.name()
	c.needSpace()
	e := &entity{reference: sign + brief(name) + ";"}
	if e.external = c.externalID(false); !e.external {
		var text []byte
		c.within(c.literal(), func(c *cursor) { t.entityValue(c, &text) })
		e.text = view(text)
	} else if c.space() && sign == "&" && c.take("NDATA") {
		e.unparsed = true
		c.needSpace()
		c.name()
	}
	if !t.stopped {
		addFirst(table, name, e)
	}
}

// addFirst keeps the first declaration of a name, and returns the one that counts.
func addFirst[T any](table *map[string]*T, name string, v *T) *T {
	if first := (*table)[name]; first != nil {
		return first
	}
	if *table == nil {
		*table = map[string]*T{}
	}
	(*table)[name] = v
	return v
}

// entityValue adds to text what the rest of c stands for. References to general entities stay as they are.
func (t *dtd) entityValue(c *cursor, text *[]byte) {
	for c.fault == nil && c.i < len(c.s) {
		switch rest := c.s[c.i:]; {
		case rest[0] == '%' && t.nesting == 0:
			c.fault = faultAt(c.i, "%% is not allowed in an entity's value; write &#37;")
		case rest[0] == '%':
			t.includeParameter(c, func(c *cursor) { t.entityValue(c, text) })
		case rest[0] == '&':
			ref, f := t.readReference(c.s, c.i)
			if ref.entity != "" {
				*text = append(*text, c.s[c.i:ref.end]...)
			} else {
				*text = append(*text, string(ref.char)...)
			}
			c.advance(ref.end, f)
		default:
			plain := rest[:lengthBefore(rest, "%&")]
			if c.i += len(plain); t.nesting == 0 {
				*text = appendDecoded(*text, plain, inLiteral)
			} else {
				*text = append(*text, plain...)
			}
		}
	}
}

// lengthBefore returns the length of s up to the first of the given bytes.
func lengthBefore(s, stops string) int {
	if i := strings.IndexAny(s, stops); i >= 0 {
		return i
	}
	return len(s)
}

func (t *dtd) attributeListDeclaration(c *cursor) {
	c.needSpace()
	element := c.qualifiedName()
	for c.space() && !c.at(">") {
		rule := &attributeRule{name: c.qualifiedName()}
		c.needSpace()
		rule.isID = c.at("ID") && !c.at("IDREF")
		rule.tokenized = c.attributeType()
		c.needSpace()
		if !c.take("#REQUIRED") && !c.take("#IMPLIED") {
			if c.take("#FIXED") {
				c.needSpace()
			}
			if value := c.literal(); c.fault == nil && !t.stopped {
				t.value, c.fault = t.appendValue(t.value[:0], c.s[:value.end], value.start)
				rule.fallback = " " + rule.name + "=" + string(appendQuoted(nil, t.value, rule.tokenized))
			}
		}
		if t.stopped {
			continue
		}
		list := addFirst(&t.elements, element, new(attributeList))
		if addFirst(&list.byName, rule.name, rule) == rule && rule.fallback != "" {
			list.defaults = append(list.defaults, rule)
		}
	}
}
