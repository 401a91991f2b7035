package wire

import (
	"strconv"
	"strings"
)

// Identity names one message of the out stream for good. It prints as
// subscription:partition:cause:ordinal, with an "a" before the ordinal of an aside.
type Identity struct {
	Subscription string // empty for an aside that concerns no one subscription
	Partition    uint32
	Cause        uint64 // the log sequence whose handling sent the message
	// Ordinal counts from 0 among one subscription's results for one cause, or among its asides,
	// so it does not depend on which other subscriptions share an engine.
	Ordinal uint32
	Aside   bool
}

// Append adds the printed identity to dst.
func (id Identity) Append(dst []byte) []byte {
	dst = append(append(dst, id.Subscription...), ':')
	dst = append(strconv.AppendUint(dst, uint64(id.Partition), 10), ':')
	dst = append(strconv.AppendUint(dst, id.Cause, 10), ':')
	if id.Aside {
		dst = append(dst, 'a')
	}
	return strconv.AppendUint(dst, uint64(id.Ordinal), 10)
}

func (id Identity) String() string { return string(id.Append(nil)) }

// ParseIdentity reads what String printed.
func ParseIdentity(text string) (Identity, bool) {
	parts := strings.Split(text, ":")
	if len(parts) != 4 {
		return Identity{}, false
	}
	digits, aside := strings.CutPrefix(parts[3], "a")
	partition, badPartition := strconv.ParseUint(parts[1], 10, 32)
	cause, badCause := strconv.ParseUint(parts[2], 10, 64)
	ordinal, badOrdinal := strconv.ParseUint(digits, 10, 32)
	if badPartition != nil || badCause != nil || badOrdinal != nil {
		return Identity{}, false
	}
	return Identity{parts[0], uint32(partition), cause, uint32(ordinal), aside}, true
}
