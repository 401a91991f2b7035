package construct

import (
	"fmt"
	"strings"

	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

const (
	xmlNamespace   = "http://www.w3.org/XML/1998/namespace"
	xmlnsNamespace = "http://www.w3.org/2000/xmlns/"
)

// binding is a namespace declaration in force. Its URI is Builder.xml[start:end], still escaped.
type binding struct {
	prefix     string
	start, end int
}

// declare binds prefix to the URI that has just been written, from start on.
func (b *Builder) declare(prefix string, start int) {
	b.scope = append(b.scope, binding{prefix, start, len(b.xml)})
	switch uri := b.xml[start:]; {
	case len(uri) == 0 && prefix != "":
		b.flawed("the namespace of the prefix %s is empty", prefix)
	case string(uri) == xmlnsNamespace || string(uri) == xmlNamespace && prefix != "xml":
		b.flawed("the namespace %s is reserved", uri)
	case string(uri) != xmlNamespace && prefix == "xml":
		b.flawed("the prefix xml cannot be given another namespace")
	}
}

// namespace returns the URI of a prefix, which is empty if it has none.
func (b *Builder) namespace(prefix string) []byte {
	for i := len(b.scope) - 1; i >= 0; i-- {
		if bound := &b.scope[i]; bound.prefix == prefix {
			return b.xml[bound.start:bound.end]
		}
	}
	if prefix == "xml" {
		return []byte(xmlNamespace)
	}
	return nil
}

func (b *Builder) underDefaultNamespace() bool { return len(b.namespace("")) > 0 }

// checkTag checks a name that came from a value. It may have a prefix that the template declares.
func (b *Builder) checkTag(tag string) {
	if xmlscan.IsName(tag) {
		return
	}
	prefix, local, _ := strings.Cut(tag, ":")
	switch {
	case tag == "":
		b.flawed("the value of a tag is missing or empty")
	case !xmlscan.IsName(prefix) || !xmlscan.IsName(local):
		b.flawed("the tag %.60q is not an XML name", tag)
	case len(b.namespace(prefix)) == 0:
		b.flawed("the tag %.60q has a prefix that the template does not declare", tag)
	}
}

type resolvedName struct{ uri, local string }

// checkDistinct resolves the prefixes of some attributes, and checks that no two then have the same name.
func (b *Builder) checkDistinct(attributes []writtenAttribute) {
	seen := make(map[resolvedName]*attribute, len(attributes))
	for i := range attributes {
		a := &attributes[i]
		a.resolved.local = a.name.Local
		switch {
		case a.declares:
			a.resolved = resolvedName{xmlnsNamespace, a.prefix}
		case a.name.Prefix != "":
			a.resolved.uri = string(b.namespace(a.name.Prefix))
		}
		if first := seen[a.resolved]; first != nil {
			b.flawed("the attributes %s and %s are the same one", first.name, a.name)
		}
		seen[a.resolved] = a.attribute
	}
}

// flawed records the first reason why the instance would not be well-formed.
func (b *Builder) flawed(format string, args ...any) {
	if b.flaw == nil {
		b.flaw = fmt.Errorf(format, args...)
	}
}
