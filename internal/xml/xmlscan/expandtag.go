package xmlscan

import (
	"strings"
	"unicode/utf8"
)

// startTag rewrites the tag at s[i]. If that is malformed, it returns how far it has been written.
func (t *dtd) startTag(s string, i int) (end int, f, malformed *fault) {
	end = skipNameToken(s, i+1)
	list := t.elements[s[i+1:end]]
	t.out = append(t.out, s[i:end]...)
	t.tags++
	for f == nil {
		next := skipSpace(s, end)
		if byteAt(s, next) == '>' || strings.HasPrefix(s[next:], "/>") {
			f = t.addDefaults(list, i)
			t.noteOrigin(end, nil)
			tagEnd := next + strings.IndexByte(s[next:], '>') + 1
			t.out = append(t.out, s[end:tagEnd]...)
			return tagEnd, f, nil
		}
		name, value, whole := cutAttribute(s, next)
		if next == end {
			return end, unexpected(s, end, "a space, > or /> in a tag"), nil
		}
		if !whole {
			return end, nil, faultAt(i, "a start tag is malformed or incomplete")
		}
		f = t.attribute(s[:value.end+1], end, value.start, name, list)
		end = value.end + 1
	}
	return end, f, nil
}

// cutAttribute finds the parts of the attribute at s[i].
func cutAttribute(s string, i int) (name string, value span, whole bool) {
	name = s[i:skipNameToken(s, i)]
	if i = skipSpace(s, i+len(name)); name == "" || byteAt(s, i) != '=' {
		return "", span{}, false
	}
	i = skipSpace(s, i+1)
	quote := byteAt(s, i)
	if quote != '"' && quote != '\'' {
		return "", span{}, false
	}
	length := strings.IndexByte(s[i+1:], quote)
	value = span{i + 1, i + 1 + length}
	return name, value, length >= 0 && !strings.Contains(s[value.start:value.end], "<")
}

// attribute rewrites s[i:], which is one attribute with the space before it.
func (t *dtd) attribute(s string, i, valueStart int, name string, list *attributeList) (f *fault) {
	tokenized, value := false, s[valueStart:len(s)-1]
	if list != nil && list.byName[name] != nil {
		rule := list.byName[name]
		rule.givenIn, tokenized = t.tags, rule.tokenized
	}
	switch {
	case t.version11 && value == "" && strings.HasPrefix(name, "xmlns:"):
		// XML 1.0 cannot undeclare a prefix, and no name that is allowed here depends on it.
	case !tokenized && !strings.ContainsAny(value, "&\r"):
		t.out = append(t.out, s[i:]...)
		return nil
	default:
		if f = unnoted.checkText(s, valueStart, len(s)); f == nil {
			t.value, f = t.appendValue(t.value[:0], s[:len(s)-1], valueStart)
		}
		for _, c := range t.value {
			if isControl(rune(c)) {
				t.controls++
			}
		}
		t.out = appendQuoted(append(t.out, s[i:valueStart-1]...), t.value, tokenized)
	}
	t.noteOrigin(len(s), nil)
	return f
}

// addDefaults writes the attributes that the tag at an offset leaves out.
func (t *dtd) addDefaults(list *attributeList, at int) *fault {
	if list == nil {
		return nil
	}
	for _, rule := range list.defaults {
		if rule.givenIn == t.tags {
			continue
		}
		if f := t.spend(len(rule.fallback), at); f != nil {
			return f
		}
		t.noteOrigin(at, nil)
		t.out = append(t.out, rule.fallback...)
	}
	return nil
}

// appendValue appends the characters that s[i:] stands for in an attribute's value.
func (t *dtd) appendValue(dst []byte, s string, i int) (_ []byte, f *fault) {
	for f == nil && i < len(s) {
		switch c := s[i]; {
		case c == '<':
			f = faultAt(i, "< is not allowed in an attribute's value; write &lt;")
		case c == '&':
			dst, i, f = t.appendValueReference(dst, s, i)
		case t.nesting == 0 && strings.HasPrefix(s[i:], "\r\n"):
			i++
		case class[c]&space != 0:
			dst, i = append(dst, ' '), i+1
		default:
			dst, i = append(dst, c), i+1
		}
	}
	return dst, f
}

func (t *dtd) appendValueReference(dst []byte, s string, i int) ([]byte, int, *fault) {
	ref, f := t.readReference(s, i)
	switch e := t.entities[ref.entity]; {
	case f != nil:
	case ref.char != 0:
		dst = utf8.AppendRune(dst, ref.char)
	case e == nil:
		f = t.undeclared(i, ref.entity)
	case e.external:
		f = faultAt(i, "the entity %s is external, so cannot stand in an attribute's value", e.reference)
	default:
		f = t.include(e, i, func() (f *fault) {
			dst, f = t.appendValue(dst, e.text, 0)
			return f
		})
	}
	return dst, ref.end, f
}

func appendQuoted(dst, value []byte, tokenized bool) []byte {
	dst = append(dst, '"')
	if !tokenized {
		return append(AppendAttrText(dst, view(value)), '"')
	}
	start := len(dst)
	for token := range strings.FieldsFuncSeq(view(value), func(r rune) bool { return r == ' ' }) {
		if len(dst) > start {
			dst = append(dst, ' ')
		}
		dst = AppendAttrText(dst, token)
	}
	return append(dst, '"')
}
