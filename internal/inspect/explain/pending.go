package explain

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/eventgraph"
	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/data/trace"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Page is part of what a subscription is waiting with.
type Page struct {
	Subscription string `json:"subscription"`
	// Time is what the subscription's clock shows, which each Until is to be read against.
	Time         time.Time `json:"time,omitzero"`
	DocumentTime bool      `json:"documentTime,omitempty"`
	// Stored counts all that it stores, under any key.
	Stored  int       `json:"stored"`
	Waiting []Waiting `json:"waiting"`
	// Next is the After of the next page, or empty at the end. A page before the end may be short, or empty.
	Next string `json:"next,omitempty"`
}

// Waiting is one stored thing.
type Waiting struct {
	// Occurrence is nil for a mark, such as that of ONCE PER.
	Occurrence *Occurrence `json:"occurrence,omitempty"`
	Key        Key         `json:"key,omitempty"`
	// Text is a whole sentence.
	Text string `json:"text"`
	// Until is zero if there is no limit.
	Until time.Time `json:"until,omitzero"`
	// Fires is set if Until is a timer, which may detect, rather than when the thing is forgotten.
	Fires bool `json:"fires,omitempty"`
}

// PageRequest picks a Page.
type PageRequest struct {
	Key   Key    `json:"key,omitempty"`
	After string `json:"after,omitempty"`
	// Limit is 100 by default, and at most 1000.
	Limit int `json:"limit,omitempty"`
}

// Size is the most that the page may list.
func (r PageRequest) Size() int { return min(cmp.Or(max(r.Limit, 0), defaultPage), largestPage) }

const (
	defaultPage, largestPage = 100, 1000
	// mostExamined bounds how long one page holds up a live engine.
	mostExamined = 20_000
)

// ErrNoSubscription is the error of Pending for a name that the engine does not have.
var ErrNoSubscription = errors.New("there is no such subscription")

// Pending lists what a subscription is waiting with, store by store and oldest first. It needs no
// Recorder and changes nothing. The engine may go on between pages: what stays stored is listed once.
func Pending(e *core.Engine, name string, request PageRequest) (page *Page, err error) {
	found := e.Inspect(name, func(s core.State) {
		l := &lister{query: newQuery(s.Subscription), state: s}
		if l.filter, err = request.Key.filterFor(s.Subscription); err == nil {
			page, err = l.page(request.After, request.Size(), mostExamined)
		}
	})
	if !found {
		return nil, fmt.Errorf("%w: %s", ErrNoSubscription, name)
	}
	return page, err
}

type lister struct {
	*query
	state  core.State
	filter filter
	// index gives titles, if there is a Recorder.
	index index
	// numbers counts the entries of each key so far, for a{n}.
	numbers map[*state.Entry]int
}

func (l *lister) page(after string, limit, allowance int) (*Page, error) {
	page := &Page{Subscription: l.Name, Time: moment(l.state.Clock), DocumentTime: l.Plan.DocumentTime, Waiting: []Waiting{}}
	from, err := parseCursor(after)
	if err != nil || len(l.state.Stores) == 0 {
		return page, err
	}
	page.Stored, l.numbers = l.state.Stores[0].Account().Count, map[*state.Entry]int{}
	for number, store := range l.state.Stores {
		if uint64(number) < from.store || store.Uncounted {
			continue
		}
		e := store.Oldest()
		if uint64(number) == from.store {
			e = from.seek(store)
		}
		for ; e != nil; e = e.Newer() {
			if allowance--; len(page.Waiting) == limit || allowance < 0 {
				page.Next = cursorAt(number, e)
				return page, nil
			}
			if w, ok := l.waiting(e); ok {
				page.Waiting = append(page.Waiting, w)
			}
			l.state.Release()
		}
	}
	return page, nil
}

// A cursor is the first entry of a page. Its key saves a search while that entry is still there.
type cursor struct {
	store, order uint64
	key          []byte
}

func cursorAt(store int, e *state.Entry) string {
	var w codec.Writer
	w.Count(store)
	w.Uint(e.Order())
	key := e.Bucket().Key()
	w.Blob(key[:min(len(key), longestKey)])
	return base64.RawURLEncoding.EncodeToString(w.Bytes)
}

func parseCursor(text string) (c cursor, err error) {
	if text == "" {
		return c, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(text)
	r := codec.NewReader(data)
	if c = (cursor{r.Uint(), r.Uint(), r.Blob()}); err != nil || r.Err() != nil || !r.Done() {
		return c, fmt.Errorf("%.40q is not where a page ended", text)
	}
	return c, nil
}

func (c cursor) seek(store *state.Store) *state.Entry {
	for e := store.Find(c.key).Oldest(); e != nil && e.Order() <= c.order; e = e.Next() {
		if e.Order() == c.order {
			return e
		}
	}
	e := store.Oldest()
	for e != nil && e.Order() < c.order {
		e = e.Newer()
	}
	return e
}

func (l *lister) waiting(entry *state.Entry) (Waiting, bool) {
	if entry.IsEmpty() {
		return l.mark(entry)
	}
	store, o := entry.Store(), entry.Occurrence()
	if !l.filter.takes(o.Rows) {
		return Waiting{}, false
	}
	e := trace.Event{Kind: trace.Stored, Occurrence: o, Until: entry.Due}
	e.Node, e.Guard = eventgraph.Owner(store)
	var output int
	switch _, err := fmt.Sscanf(store.Name, "output%d/", &output); {
	case err == nil && strings.HasSuffix(store.Name, "/open"):
		e.Kind, e.Output = trace.Opened, l.Plan.Outputs[output]
	case err == nil:
		e.Output = l.Plan.Outputs[output]
	case e.Node == nil:
		e.Kind = trace.Held
	case e.Node.Op == plan.Repeat:
		e.Count = l.numberOf(entry)
	case e.Node.Op == plan.Every:
		e.Until = e.Node.LastPeriodEnd(o.Span.Finish)
	}
	described := l.describe(o, l.keys)
	if known := l.index.find(o); known != nil {
		described.ID, described.Title = known.ID, known.Title
	} else if e.Kind == trace.Opened {
		described.Title = "the detection at " + clockTime(described.Finish, l.state.Clock.UTC())
	} else if len(o.Members) == 0 && o.First == o.Last {
		described.Title = "the event at " + clockTime(described.Finish, l.state.Clock.UTC())
	}
	return Waiting{
		Occurrence: described, Key: described.Key, Until: moment(e.Until),
		Text:  described.Title + described.Key.with() + " " + l.waitOf(e, l.state.Clock.UTC()).text,
		Fires: store.Phase != state.Lapse || e.Node != nil && (e.Node.Op == plan.Every || e.Node.Op == plan.Session),
	}, true
}

// numberOf returns an entry's place among those of its key, from 1.
func (l *lister) numberOf(entry *state.Entry) int {
	number := 1
	for e := entry.Previous(); e != nil; e, number = e.Previous(), number+1 {
		if known := l.numbers[e]; known > 0 {
			number += known
			break
		}
	}
	l.numbers[entry] = number
	return number
}

// mark words an entry that holds no occurrence.
func (l *lister) mark(entry *state.Entry) (Waiting, bool) {
	store, key, now := entry.Store(), entry.Bucket().Key(), l.state.Clock.UTC()
	w := Waiting{Until: moment(entry.Due)}
	switch node, _ := eventgraph.Owner(store); {
	case store.Name == "once-per":
		w.Key, w.Until = l.decodeKey(key, l.Plan.OnceBy), moment(entry.Due.Add(1))
		w.Text = fmt.Sprintf("ONCE PER %s drops detections%s until %s", duration(l.Plan.OncePer), w.Key.with(), clockTime(w.Until, now))
	case store.Name == "claims":
		table, name, _ := strings.Cut(string(key), "\x00")
		if w.Text = fmt.Sprintf("the entry %s that it has set in table %s stays", quote(name), table); !w.Until.IsZero() {
			w.Text += " until " + clockTime(w.Until, now)
		}
		return w, len(l.filter) == 0 || l.filter.mentions(name)
	case node != nil:
		w.Key = l.decodeKey(key, sharedKeys(node, nil))
		w.Text = fmt.Sprintf("after an EXCLUSIVE detection%s, %s ignores what began before %s", w.Key.with(), l.node(node), clockTime(entry.Span.Finish.UTC(), now))
	default:
		return w, false
	}
	return w, l.filter.takesKey(l.Plan, w.Key)
}

// decodeKey reads what event.AppendKey wrote.
func (l *lister) decodeKey(data []byte, vars []plan.Var) (key Key) {
	for _, v := range vars {
		length, size := binary.Uvarint(data)
		if data = data[max(size, 0):]; length > 0 && length-1 <= uint64(len(data)) {
			key = append(key, Binding{strings.TrimPrefix(l.Plan.Vars[v].Name, "$"), brief(string(data[:length-1]), longestKey)})
			data = data[length-1:]
		}
	}
	return key
}
