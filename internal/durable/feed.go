package durable

import (
	"math"
	"sync"
	"unsafe"

	"github.com/exmlql/exmlqld/internal/base/prefetch"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/journal"
)

// A feed keeps at most mostEntries of the newest entries, and about mostBytes.
const (
	firstEntries, mostEntries = 1 << 6, 1 << 15
	mostBytes                 = 64 << 20
)

// longestWalk bounds how many entries are looked at under the lock.
const longestWalk = 256

// Feed shares what one reader takes from the log with all the lanes of a node that keep up. It never waits for a listener.
type Feed struct {
	mu sync.Mutex
	// ring grows as it fills, since the garbage collector reads all of it each time.
	ring []journal.Entry
	// outlines has the same places.
	outlines []journal.Outline
	// It holds the entries from first up to next.
	first, next uint64
	bytes       int
	// lastCommand is at or after the last command about a subscription.
	lastCommand uint64
	listeners   map[Listener]bool
}

// Listener is told of each entry, and of each command about a subscription.
type Listener struct{ Entry, Command task.Signal }

// NewFeed returns an empty feed.
func NewFeed() *Feed {
	return &Feed{ring: make([]journal.Entry, firstEntries), outlines: make([]journal.Outline, firstEntries), listeners: map[Listener]bool{}}
}

// Listen adds a listener.
func (f *Feed) Listen(l Listener) (stop func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.listeners[l] = true
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.listeners, l)
	}
}

// SkipThrough notes entries that the feed will not be given.
func (f *Feed) SkipThrough(last uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	clear(f.ring)
	f.first, f.next, f.bytes, f.lastCommand = last+1, last+1, 0, last
	for l := range f.listeners {
		l.Entry.Raise()
		l.Command.Raise()
	}
}

// Add takes the next entries.
func (f *Feed) Add(entries ...journal.Entry) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := range entries {
		f.add(&entries[i])
	}
}

func (f *Feed) add(entry *journal.Entry) {
	isCommand := entry.Kind.IsOfSubscription()
	if isCommand {
		f.lastCommand = entry.Sequence
	}
	for f.first < f.next && (f.next-f.first == mostEntries || f.bytes > mostBytes) {
		f.dropOldest()
	}
	if f.next-f.first == uint64(len(f.ring)) {
		f.grow()
	}
	f.put(entry)
	f.next = entry.Sequence + 1
	f.bytes += entry.Size() + len(entry.Matches)
	if isCommand {
		for l := range f.listeners {
			l.Command.Raise()
		}
	}
}

func (f *Feed) place(sequence uint64) uint64 { return sequence & uint64(len(f.ring)-1) }

func (f *Feed) at(sequence uint64) *journal.Entry { return &f.ring[f.place(sequence)] }

func (f *Feed) put(entry *journal.Entry) {
	place := f.place(entry.Sequence)
	f.ring[place], f.outlines[place] = *entry, entry.Outline()
}

func (f *Feed) grow() {
	small := Feed{ring: f.ring}
	f.ring, f.outlines = make([]journal.Entry, 2*len(f.ring)), make([]journal.Outline, 2*len(f.ring))
	for sequence := f.first; sequence < f.next; sequence++ {
		f.put(small.at(sequence))
	}
}

// Announce tells the listeners that entries have been added.
func (f *Feed) Announce() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for l := range f.listeners {
		l.Entry.Raise()
	}
}

// DropThrough frees the entries that all lanes have had.
func (f *Feed) DropThrough(last uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for f.first < f.next && f.first <= last && last < math.MaxUint64 {
		f.dropOldest()
	}
}

func (f *Feed) dropOldest() {
	oldest := f.at(f.first)
	f.bytes -= oldest.Size() + len(oldest.Matches)
	*oldest = journal.Entry{}
	f.first++
}

// Get copies an entry if it has it, and otherwise says whether that is because it is too old.
func (f *Feed) Get(sequence uint64, into *journal.Entry) (found, isTooOld bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if found = f.first <= sequence && sequence < f.next; found {
		*into = *f.at(sequence)
	}
	return found, sequence < f.first
}

// RunAfter returns the documents next after an entry that pass a test, and false if there are none.
func (f *Feed) RunAfter(sequence uint64, passes func(journal.Outline) bool) (run journal.Run, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	last := sequence
	for ; f.first <= last+1 && last+1 < f.next && last-sequence < longestWalk; last++ {
		next := f.outlines[f.place(last+1)]
		if !next.IsPlain || !passes(next) {
			break
		}
		run.Add(next)
	}
	if last > sequence {
		run.Last = f.at(last).Position
	}
	return run, last > sequence
}

// AppendDocuments fills a list's capacity with the documents from an entry on whose routes are wanted, up to any command.
func (f *Feed) AppendDocuments(list []core.Coming, from uint64, wants func(core.Route) bool) []core.Coming {
	f.mu.Lock()
	defer f.mu.Unlock()
	wanted := make([]*journal.Entry, 0, core.PreviewDocuments)
	for sequence := from; f.first <= sequence && sequence < min(f.next, from+longestWalk) && len(list)+len(wanted) < cap(list); sequence++ {
		outline := f.outlines[f.place(sequence)]
		if !outline.IsPlain {
			break
		}
		if entry := f.at(sequence); wants(outline.Route) {
			// They lie apart, and another core has written them. A run that is passed over ends at the position before.
			prefetch.Bytes(unsafe.Pointer(entry), int(unsafe.Sizeof(*entry)))
			prefetch.Bytes(unsafe.Pointer(f.at(sequence-1)), int(unsafe.Sizeof(entry.Position)))
			wanted = append(wanted, entry)
		}
	}
	for _, entry := range wanted {
		if entry.IsReadable() {
			list = append(list, core.Coming{Document: entry.Document, Matches: entry.Matches})
		}
	}
	return list
}

// HasPlentyAfter reports whether the entries after one fill an eighth of the feed. It is false if the feed has left that one behind.
func (f *Feed) HasPlentyAfter(sequence uint64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if sequence+1 < f.first || sequence+1 >= f.next {
		return false
	}
	after := f.next - sequence - 1
	return after > mostEntries/8 || uint64(f.bytes)/(f.next-f.first)*after > mostBytes/8
}

// Extent returns the last entry, and one that is at or after the last command about a subscription.
func (f *Feed) Extent() (last, lastCommand uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.next - 1, f.lastCommand
}
