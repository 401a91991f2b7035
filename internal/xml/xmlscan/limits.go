package xmlscan

import (
	"cmp"
	"math"
)

// Limits bounds what one document may cost. A zero field means its default.
type Limits struct {
	// Bytes is the size of the document as it arrives.
	Bytes int
	// Depth is how far elements may nest, the root being at 1, and also entities.
	Depth int
	// Attributes counts those of one element, with its namespace declarations.
	Attributes int
	// Expansion is the bytes that all entity references and attribute defaults stand for.
	Expansion int
}

// The defaults are far above what real documents need.
const (
	DefaultBytes      = 8 << 20
	DefaultDepth      = 4096
	DefaultAttributes = 10_000
	DefaultExpansion  = 4 << 20
)

// maxText keeps offsets within an int32, whatever the limits are.
const maxText = math.MaxInt32 - 2*padding

func (l *Limits) withDefaults() Limits {
	if l == nil {
		l = new(Limits)
	}
	return Limits{
		Bytes:      cmp.Or(l.Bytes, DefaultBytes),
		Depth:      cmp.Or(l.Depth, DefaultDepth),
		Attributes: cmp.Or(l.Attributes, DefaultAttributes),
		Expansion:  cmp.Or(l.Expansion, DefaultExpansion),
	}
}
