package table

import (
	"hash/crc32"
	"unsafe"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Base numbers the root of an entry, as event.Source.Base does that of a document. It depends only on the
// entry, so an occurrence that has stored its nodes can move to another engine that has the same tables.
// The numbers lie far above those that documents reach. They are stored, so this function cannot change.
func Base(table, key string, xml []byte) uint64 {
	var high, low uint32
	for _, part := range [...][]byte{bytesOf(table), separator, bytesOf(key), separator, xml} {
		high, low = crc32.Update(high, crc32.IEEETable, part), crc32.Update(low, castagnoli, part)
	}
	// A node has 48 bits for its element, and an entry's elements follow its root.
	return 1<<47 | (uint64(high)<<32|uint64(low))&(1<<46-1)
}

var separator = []byte{0}

func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
