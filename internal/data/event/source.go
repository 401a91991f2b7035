package event

import (
	"bytes"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
	"github.com/exmlql/exmlqld/interval"
)

// Source is a document, or the part of one that something stored still needs.
type Source struct {
	Subject string
	Header  map[string][]string
	Bytes   []byte
	Charset string
	// Span finishes when the document was received.
	Span     interval.Interval
	Sequence uint64
	// Base numbers the root among all the elements that the engine has seen, so it also names the document.
	Base uint64
	// Tree is set while the document is at hand. Read it through Arena.Tree.
	Tree *xmlscan.Document

	// lasting is set on the copies below, which own their bytes.
	lasting         bool
	whole, envelope *Source
}

// attributeBits is the room in a Cell.Node for telling an element from its attributes.
const attributeBits = 16

// Node returns the identity of an element, or with attribute > 0 of its attribute of that number.
func (s *Source) Node(element int32, attribute int) uint64 {
	return (s.Base+uint64(element))<<attributeBits | uint64(attribute)&(1<<attributeBits-1)
}

// keep returns a Ref that outlives the input, and reaches no more than r needs.
func (a *Arena) keep(r *Ref) *Ref {
	if r.lasting {
		return r
	}
	kept := *r
	kept.lasting = true
	switch s := r.Source; {
	case r.Needs&(plan.NeedDocument|plan.NeedBytes) != 0:
		kept.Source = s.keepWhole()
	case r.Needs&(plan.NeedCopy|plan.NeedSearch) != 0:
		kept.Source, kept.Element = a.keepElement(r), 0
	default:
		kept.Source = s.keepEnvelope()
	}
	return &kept
}

func (s *Source) keepWhole() *Source {
	if s.lasting {
		return s
	}
	if s.whole == nil {
		whole := *s.keepEnvelope()
		whole.Bytes, whole.Charset = bytes.Clone(s.Bytes), strings.Clone(s.Charset)
		s.whole = &whole
	}
	return s.whole
}

func (s *Source) keepEnvelope() *Source {
	if s.envelope != nil {
		return s.envelope
	}
	s.envelope = &Source{Subject: strings.Clone(s.Subject), Span: s.Span, Sequence: s.Sequence, Base: s.Base, lasting: true}
	if len(s.Header) > 0 {
		s.envelope.Header = make(map[string][]string, len(s.Header))
		for name, values := range s.Header {
			s.envelope.Header[name] = slices.Clone(values)
		}
	}
	return s.envelope
}

// keepElement makes a document of r's element, whose nodes keep their identities.
func (a *Arena) keepElement(r *Ref) *Source {
	part := Source{Span: r.Source.Span, Sequence: r.Source.Sequence, lasting: true}
	if r.Needs&plan.NeedEnvelope != 0 {
		part = *r.Source.keepEnvelope()
	}
	part.Base = r.Source.Base + uint64(r.Element)
	a.scratch = a.Tree(r.Source).AppendElement(a.scratch[:0], r.Element, false)
	part.Bytes = bytes.Clone(a.scratch)
	return &part
}

// Size estimates the memory that a stored source takes.
func (s *Source) Size() int {
	const overhead = 200
	size := overhead + len(s.Subject) + len(s.Bytes)
	for name, values := range s.Header {
		size += len(name)
		for _, v := range values {
			size += len(v)
		}
	}
	return size
}
