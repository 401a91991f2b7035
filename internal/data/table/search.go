package table

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"strings"

	"github.com/exmlql/exmlqld/internal/lang/value"
)

// A section is the part of a view that is for one value of the key, or else all of it.
type section struct {
	*view
	name string
}

// manyKeys is the section for an element that may go with more than a few keys. Every search looks there too.
const manyKeys = "\x00\x00\x00\x00\x00\x00\x00\x00"

func sectionFor(key string) string {
	return string(binary.BigEndian.AppendUint64(nil, maphash.String(seed, value.EqualityKey(key))|1))
}

func (x *Index) search(v section, text string, found []posting) []posting {
	switch x.Test {
	case Equal:
		wanted := value.EqualityKey(text)
		return v.appendRun(found, wanted, func(s string) bool { return s == wanted })
	case Extends:
		return v.appendRun(found, text, func(s string) bool { return strings.HasPrefix(s, text) })
	case Prefix:
		return v.appendPrefixes(found, text)
	case Suffix:
		return v.appendPrefixes(found, reversed(text))
	case Latitude:
		return v.appendBand(found, text)
	case Network:
		if address, ok := value.ParseAddress(text); ok {
			return v.appendPrefixes(found, addressBits(address, address.BitLen()))
		}
		// No network holds it, and one is enough for the fault.
		return v.appendFirst(found)
	}
	if n, ok := value.OfText(text).Float(); ok {
		return v.appendPrefixes(found, numberBits(ordinal(n), 0))
	}
	return v.appendRun(found, "", func(string) bool { return true }) // It may be a time or a text.
}

func (v section) appendRun(found []posting, from string, goesOn func(string) bool) []posting {
	v.Ascend(posting{value: v.name + from}, func(p posting) bool {
		if own, isInSection := strings.CutPrefix(p.value, v.name); !isInSection || !goesOn(own) {
			return false
		}
		found = append(found, p)
		return true
	})
	return found
}

func (v section) appendFirst(found []posting) []posting {
	count := 0
	return v.appendRun(found, "", func(string) bool {
		count++
		return count == 1
	})
}

// appendBand finds the latitudes between an area's southernmost and northernmost.
func (v section) appendBand(found []posting, text string) []posting {
	area, err := value.ParseArea(text)
	if err != nil {
		// One is enough for the fault.
		return v.appendFirst(found)
	}
	south, north := latitudeKey(area.Bound().Bottom()), latitudeKey(area.Bound().Top())
	found = v.appendRun(found, "", func(s string) bool { return s == "" })
	return v.appendRun(found, south, func(s string) bool { return s <= north })
}

func latitudeKey(degrees float64) string {
	if math.IsNaN(degrees) || math.Abs(degrees) > value.MaxLatitude {
		return ""
	}
	return string(binary.BigEndian.AppendUint64(nil, ordinal(degrees+value.MaxLatitude)))
}

func (v section) appendPrefixes(found []posting, text string) []posting {
	text = v.name + text
	for _, length := range v.lengths {
		if length > len(text) {
			break
		}
		if prefix := text[:length]; v.counts[maphash.String(seed, prefix)] > 0 {
			own := prefix[len(v.name):]
			found = v.appendRun(found, own, func(s string) bool { return s == own })
		}
	}
	return found
}
