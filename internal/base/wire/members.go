package wire

import (
	"encoding/base64"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
)

// LaterMembers has those of a result's members that Members has no room for, if a sink stores them.
const LaterMembers = "Exmlql-Later-Members"

// MostLaterBytes keeps a result's headers within the 64 KiB that JetStream stores.
const MostLaterBytes = 48 << 10

// FormatLaterMembers writes as many sequences as fit in some bytes, each as its difference from the one before.
func FormatLaterMembers(sequences []uint64, room int) string {
	var packed []byte
	var before uint64
	for _, sequence := range sequences {
		if base64.RawStdEncoding.EncodedLen(len(packed)+binary.MaxVarintLen64) > room {
			break
		}
		packed, before = binary.AppendVarint(packed, int64(sequence-before)), sequence
	}
	return base64.RawStdEncoding.EncodeToString(packed)
}

// AllMembers returns the log sequences that a result's headers name. It is never nil.
func (h Header) AllMembers() []uint64 {
	members := []uint64{}
	for text := range strings.SplitSeq(h.Get(Members), ",") {
		sequence, _ := strconv.ParseUint(text, 10, 64)
		members = append(members, sequence)
	}
	packed, _ := base64.RawStdEncoding.DecodeString(h.Get(LaterMembers))
	for sequence := uint64(0); ; {
		difference, size := binary.Varint(packed)
		if size <= 0 {
			return slices.DeleteFunc(members, func(sequence uint64) bool { return sequence == 0 })
		}
		sequence += uint64(difference)
		members, packed = append(members, sequence), packed[size:]
	}
}
