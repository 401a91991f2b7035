package xmlscan

import "strings"

// A cursor reads the syntax of a DOCTYPE. After its first fault it matches nothing more.
type cursor struct {
	s     string
	i     int
	fault *fault
}

func (c *cursor) advance(to int, f *fault) {
	if c.fault = f; f == nil {
		c.i = to
	}
}

func (c *cursor) expected(what string) {
	if c.fault == nil {
		c.fault = unexpected(c.s, c.i, what+" in the DOCTYPE")
	}
}

func (c *cursor) at(word string) bool { return c.fault == nil && strings.HasPrefix(c.s[c.i:], word) }

func (c *cursor) take(word string) bool {
	found := c.at(word)
	if found {
		c.i += len(word)
	}
	return found
}

func (c *cursor) need(word string) {
	if !c.take(word) {
		c.expected(word)
	}
}

// span passes what a skip function passes, and returns it.
func (c *cursor) span(skip func(string, int) int) string {
	start := c.i
	if c.fault == nil {
		c.i = skip(c.s, c.i)
	}
	return c.s[start:c.i]
}

func (c *cursor) space() bool { return c.span(skipSpace) != "" }

func (c *cursor) needSpace() {
	if !c.space() {
		c.expected("a space")
	}
}

func (c *cursor) name() string {
	name := c.span(skipName)
	if name == "" || c.at(":") {
		c.expected("a name without a colon")
	}
	return name
}

func (c *cursor) nameToken() string {
	token := c.span(skipNameToken)
	if token == "" {
		c.expected("a word")
	}
	return token
}

func (c *cursor) qualifiedName() string {
	start := c.i
	if c.fault == nil {
		_, end, f := skipQName(c.s, c.i, "a name in the DOCTYPE")
		c.advance(end, f)
	}
	return c.s[start:c.i]
}

// literal passes a quoted text, and returns what is between the quotes.
func (c *cursor) literal() span {
	if !c.at(`"`) && !c.at("'") {
		c.expected("a quoted text")
		return span{}
	}
	start := c.i + 1
	c.advance(unnoted.skipUntil(c.s, c.i, start, c.s[c.i:start], "quoted text"))
	return span{start, c.i - 1}
}

// within has read go through a part of the text that c has passed.
func (c *cursor) within(part span, read func(*cursor)) {
	if c.fault == nil {
		inner := &cursor{s: c.s[:part.end], i: part.start}
		read(inner)
		c.fault = inner.fault
	}
}

// externalID passes an external identifier if there is one. A notation's may be only public.
func (c *cursor) externalID(ofNotation bool) bool {
	switch {
	case c.take("SYSTEM"):
		c.needSpace()
	case c.take("PUBLIC"):
		c.needSpace()
		c.within(c.literal(), (*cursor).publicID)
		spaced := c.space()
		if ofNotation && c.at(">") {
			return true
		}
		if !spaced {
			c.expected("a space and a system identifier")
		}
	default:
		return false
	}
	c.literal()
	return true
}

func (c *cursor) publicID() {
	for ; c.i < len(c.s); c.i++ {
		if b := c.s[c.i]; class[b]&nameChar == 0 && strings.IndexByte(" \r\n'()+,/:=?;!*#@$%", b) < 0 {
			c.expected("a character of a public identifier")
			return
		}
	}
}

func (c *cursor) notationDeclaration() {
	c.needSpace()
	c.name()
	if c.needSpace(); !c.externalID(true) {
		c.expected("SYSTEM or PUBLIC")
	}
}

// attributeType passes a type, and tells whether it is other than CDATA.
func (c *cursor) attributeType() (tokenized bool) {
	item, start := c.nameToken, c.i
	if !c.at("(") {
		switch word := c.span(skipName); word {
		case "CDATA", "ID", "IDREF", "IDREFS", "ENTITY", "ENTITIES", "NMTOKEN", "NMTOKENS":
			return word != "CDATA"
		case "NOTATION":
			c.needSpace()
			item = c.name
		default:
			c.i = start
			c.expected("an attribute type such as CDATA")
		}
	}
	c.need("(")
	c.space()
	item()
	c.alternatives(item)
	return true
}

// alternatives passes the rest of a list such as (a|b|c) after its first item, and tells whether there were more.
func (c *cursor) alternatives(item func() string) (more bool) {
	for c.space(); c.take("|"); c.space() {
		c.space()
		item()
		more = true
	}
	c.need(")")
	return more
}

func (c *cursor) elementDeclaration() {
	c.needSpace()
	c.qualifiedName()
	if c.needSpace(); c.take("EMPTY") || c.take("ANY") {
		return
	}
	c.need("(")
	switch c.space(); {
	case !c.take("#PCDATA"):
		c.children()
	case c.alternatives(c.qualifiedName):
		c.need("*")
	default:
		c.take("*")
	}
}

// children passes a content model after its first parenthesis. It does not recurse, so groups may nest freely.
func (c *cursor) children() {
	separators := []byte{0} // for each open group, | or a comma once that is known
	for c.fault == nil {
		for c.space(); c.take("("); c.space() {
			separators = append(separators, 0)
		}
		c.qualifiedName()
		c.repetition()
		for c.space(); c.take(")"); c.space() {
			c.repetition()
			if separators = separators[:len(separators)-1]; len(separators) == 0 {
				return
			}
		}
		switch separator := &separators[len(separators)-1]; {
		case *separator != ',' && c.take("|"), *separator != '|' && c.take(","):
			*separator = c.s[c.i-1]
		default:
			c.expected(") or the group's one separator")
		}
	}
}

func (c *cursor) repetition() {
	if c.at("?") || c.at("*") || c.at("+") {
		c.i++
	}
}
