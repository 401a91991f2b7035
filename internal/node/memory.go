package node

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"runtime"
	"runtime/metrics"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/internal/durable/task"
)

const (
	// Of the most memory, documents are refused from the first share on, and taken again below the second. From the third
	// on, lanes take no more documents from the log either. The rest is for the garbage collector, and for snapshots.
	refusingShare, resumingShare, pausingShare = 0.60, 0.55, 0.75
	// collectingShare makes lanes wait for the garbage collector, which they can outrun.
	collectingShare = 0.80
	// shadowShare is for a site's second copies of its own subscriptions. It counts what they take to write, about a quarter of their memory.
	shadowShare = 1.0 / 64

	memoryInterval = 5 * time.Millisecond
	// collectInterval is the least time between the collections that show whether a shortage has ended.
	collectInterval = time.Second
	// fastestGrowth is in bytes a second.
	fastestGrowth = 4 << 30
	namedLargest  = 3
)

// memoryWatch keeps the matches in progress from taking so much memory that the process is killed.
type memoryWatch struct {
	most   int64
	room   *room
	roster *roster
}

// shares returns how much of the most memory the heap takes now, and took after the last garbage collection.
func (m *memoryWatch) shares() (now, live float64) {
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	return float64(samples[0].Value.Uint64()) / float64(m.most), float64(samples[1].Value.Uint64()) / float64(m.most)
}

// brake holds the lanes up. It looks less often while there is much room.
func (m *memoryWatch) brake(ctx context.Context) error {
	for pause := memoryInterval; task.Sleep(ctx, pause); {
		now, live := m.shares()
		m.roster.isOutOfMemory.Store(live > pausingShare)
		m.roster.isBraked.Store(live > pausingShare || now > collectingShare)
		if now > collectingShare && live <= pausingShare {
			runtime.GC()
		}
		pause = min(memoryInterval+time.Duration(max(collectingShare-now, 0)*float64(m.most)/fastestGrowth*float64(time.Second)), keepInterval)
	}
	return nil
}

// refuse turns publishers away.
func (m *memoryWatch) refuse(ctx context.Context) error {
	var isShort bool
	var next time.Time
	for task.Sleep(ctx, keepInterval/5) {
		switch _, share := m.shares(); {
		case share < resumingShare || !isShort && share < refusingShare:
			isShort = false
			m.room.set(ofMemory, "")
		case !isShort || time.Now().After(next):
			began := time.Now()
			if isShort {
				runtime.GC()
			}
			isShort = true
			m.room.set(ofMemory, m.describe(ctx))
			next = time.Now().Add(max(collectInterval, 10*time.Since(began)))
		}
	}
	return nil
}

func (m *memoryWatch) describe(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	sizes := map[string]int{}
	for _, number := range m.roster.held() {
		if o := m.roster.owner(number); o != nil {
			own, _ := look(ctx, o, question{}, 0, o.storedBySubscription) // One that is busy is left out.
			for name, bytes := range own {
				sizes[name] += bytes
			}
		}
	}
	text := fmt.Sprintf("memory is nearly full, at --max-memory %d", m.most)
	names := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b)) })
	for i, name := range names[:min(len(names), namedLargest)] {
		if i == 0 {
			text += "; the subscriptions that store most are"
		} else {
			text += ","
		}
		text += fmt.Sprintf(" %s (%d bytes)", name, sizes[name])
	}
	return text
}

func (o *owner) storedBySubscription() (map[string]int, error) {
	sizes := map[string]int{}
	for _, l := range o.partition.Lanes() {
		for _, name := range l.Engine().Subscriptions("", math.MaxInt32) {
			if status, _ := l.Engine().Status(name); status.StoredBytes > 0 {
				sizes[name] += status.StoredBytes
			}
		}
	}
	return sizes, nil
}

// freeMemory lets a removal count at once in lanes that cannot get to it for lack of memory.
func (o *owner) freeMemory() {
	for _, name := range o.partition.RemoveEarly() {
		o.roster.losses.Loss("%s was removed while memory was full, and has not had the last documents before that", name)
		o.pace.IsWanted = true
	}
}
