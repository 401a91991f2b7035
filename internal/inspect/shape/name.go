package shape

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

const xmlNamespace = "http://www.w3.org/XML/1998/namespace"

// A namer gives out names that differ in more than case.
type namer map[string]bool

// first takes the first of some names that is free, or else the last with a number.
func (n namer) first(names ...string) string {
	last := names[len(names)-1]
	for i := 0; ; i++ {
		name := fmt.Sprint(last, "_", i-len(names)+2)
		if i < len(names) {
			name = names[i]
		}
		if !n[strings.ToLower(name)] {
			n[strings.ToLower(name)] = true
			return name
		}
	}
}

// word makes of an XML name one that can stand for a variable, an attribute or a subscription.
func word(local string) string {
	const mostLetters = 40
	letters := []rune(local)
	letters = letters[:min(len(letters), mostLetters)]
	for i, r := range letters {
		if (r < '0' || r > '9') && (!unicode.IsLetter(r) || !xmlscan.IsName(string(r))) {
			letters[i] = '_'
		}
	}
	text := strings.Trim(string(letters), "_")
	if text == "" || text[0] <= '9' || strings.EqualFold(text, "xmlns") {
		return "v" + text
	}
	return text
}

// variableFor names a place by itself or, if that is taken, with those around it.
func (n namer) variableFor(p *place) string {
	const mostWords = 3
	names := []string{word(p.local)}
	for p = p.parent; p.parent != nil && len(names) < mostWords; p = p.parent {
		names = append(names, word(p.local)+"_"+names[len(names)-1])
	}
	return n.first(names...)
}

// namespaces are those that a file declares.
type namespaces struct {
	prefixes     map[string]string
	taken        namer
	declarations strings.Builder
}

// spell writes a place's name in a pattern.
func (n *namespaces) spell(p *place) string {
	text := p.local
	if p.isQualified {
		text = n.prefixOf(p) + ":" + text
	}
	if !p.isAttribute && strings.Contains(text, ".") {
		return `"` + text + `"`
	}
	return text
}

func (n *namespaces) prefixOf(p *place) string {
	if p.uri == xmlNamespace {
		return "xml"
	}
	if n.prefixes[p.uri] == "" {
		n.prefixes[p.uri] = n.taken.first(word(cmp.Or(p.prefix, "ns")))
		fmt.Fprintf(&n.declarations, "NAMESPACE %s = \"%s\"\n", n.prefixes[p.uri], strings.ReplaceAll(p.uri, `"`, `""`))
	}
	return n.prefixes[p.uri]
}
