package node

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
)

// A site's snapshot of format 1 is a gob, which goes by the names of these fields. They stand in the order of format 2.
type (
	site1 struct {
		Settings struct {
			Name        string
			HasUpstream bool
			Timeout     int64
			Friction    float64
			Format      uint64 // Format 1 has neither.
			ShadowBytes int64
		}
		Limits limits1
		At     struct {
			Sequence uint64
			Time     time.Time
		}
		Now, Horizon, LastTick int64
		Serial                 uint64
		Links                  []*link1
		Produced               kinds1
		Order                  struct {
			Waiting, Ready   []*item1
			Detected, Logged int64
			Gaps             map[string]int64
			Missing          []string
			Fed              []*item1 // Format 1 has neither.
			Combined         int64
		}
		Homes struct {
			List     []*home1
			Commands []*struct {
				Item    *item1
				Promise *promise1
			}
			Last int64
		}
		Detectors []*detector1
		Departed  []struct {
			Charter charter1
			Behind  string
		}
		Meter struct {
			Flows             map[string]*flow1
			Seconds, Lifetime float64
			LastRound         int64
		}
		History []struct {
			Time             time.Time
			Step, What, Site string
		}
		Twins []string
		// Format 1 has no batches and no retries.
		StagedID    string
		StagedBytes []byte
		Retried     []string
	}
	limits1 struct {
		DocumentBytes, Depth, Attributes, EntityExpansion, Rows, Results, ResultBytes, SubjectBytes int
		Stored, StoredBytes, QueryBytes, QueryDepth                                                 int
	}
	link1 struct {
		Link struct {
			ID              uint64
			Name            string
			IsUpstream      bool
			Hello, Greeting int64
		}
		Received, Given, Taken uint64
		HasDiverged            bool
		Mark, Sent             struct {
			Clock, Documents, Results int64
			Missing                   []string
			Digest                    uint64
			Feeds                     int64 // Format 1 has none.
		}
		Heard                     int64
		IsOut                     bool
		Answered, Asking, Granted uint64
		Below                     []string
		Offers, Told              kinds1
		Wants, Asked              map[string]filter1
		Answers, Grants           []promise1
		In, Out                   struct {
			Documents, Bytes uint64
			Recent           float64
		}
		Partial []byte // Format 1 has none.
	}
	kinds1 struct {
		List []struct{ Subject, Element string }
	}
	promise1 struct {
		Serial uint64
		Needs  map[uint64]uint64
	}
	filter1 struct {
		Subject, Element, Rest string
		Tests                  []struct {
			Path, Equals string
			Low, High    *struct {
				Value float64
				Open  bool
			}
		}
	}
	item1 struct {
		At                         int64
		Serial                     uint64
		IsLate                     bool
		Subject                    string
		Header                     map[string][]string
		Data                       []byte
		Gaps                       map[string]int64
		IsRelayed                  bool
		Replica, For, Begins, Ends string
		Fatal                      string // Format 1 has none.
		Document                   *struct {
			Origin   string
			Finish   int64
			Sequence uint64
			Subject  string
			Header   map[string][]string
			XML      []byte
		}
		Edit  *struct{ ID, Text string } // Format 1 has neither.
		Feeds []struct{ ID string }
	}
	home1 struct {
		ID, Name, Text            string
		Reads                     []string
		HasDetector, IsReplicated bool
		Host                      string
		IsEnding, IsServing       bool
		Filters                   []filter1
	}
	charter1 struct {
		ID, Name, Text string
		Limits         limits1
		Trail          []string
		IsReplica      bool
		IsRecalled     bool // Format 1 has none.
	}
	detector1 struct {
		Charter               charter1
		Filters               []filter1
		Backlog               []*item1
		From                  int64
		Giver, Taker          string
		LeavesAt              int64
		IsWithdrawn, IsShadow bool
		ResultBytes           float64
		Snapshot              []byte
		// Format 1 has no parts.
		Cut                      []byte
		Others, Parts            []int64
		Weights, Gaps            map[string]int64
		JoinsAt, Cuts, SettlesAt int64
		SharesWith               string
	}
	flow1 struct {
		From    string
		Readers []string
		Kept    bool
		Onward  []string
		Rate    float64
	}
)

// convertSite returns a site's snapshot of format 1 in format 2, and the entry of the intake at which it was taken.
func convertSite(snapshot []byte) ([]byte, wire.Position, error) {
	var old site1
	if err := gob.NewDecoder(bytes.NewReader(bytes.TrimPrefix(snapshot, []byte{1}))).Decode(&old); err != nil {
		return nil, wire.Position{}, fmt.Errorf("%w: %w", core.ErrDamagedSnapshot, err)
	}
	old.Order.Combined = old.Order.Detected
	for _, l := range old.Links {
		l.Mark.Feeds, l.Sent.Feeds = l.Mark.Documents, l.Sent.Documents
	}
	w := codec.Writer{Bytes: []byte{2}}
	writeFields(&w, reflect.ValueOf(old))
	return w.Bytes, wire.Position(old.At), nil
}

func writeFields(w *codec.Writer, v reflect.Value) {
	switch field := v.Interface().(type) {
	case time.Time, limits1:
		w.Blob(wire.JSON(field))
	case []byte:
		w.Blob(field)
	case string:
		w.String(field)
	case bool:
		w.Bool(field)
	case int64:
		w.Int(field)
	case uint64:
		w.Uint(field)
	case float64:
		w.Uint(math.Float64bits(field))
	default:
		for _, part := range partsOf(w, v) {
			writeFields(w, part)
		}
	}
}

// partsOf writes what comes before the parts of a value.
func partsOf(w *codec.Writer, v reflect.Value) (parts []reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		w.Bool(!v.IsNil())
		if !v.IsNil() {
			parts = append(parts, v.Elem())
		}
	case reflect.Slice:
		w.Count(v.Len())
		for i := range v.Len() {
			parts = append(parts, v.Index(i))
		}
	case reflect.Map:
		w.Count(v.Len())
		parts = v.MapKeys()
		for i := range v.Len() {
			parts = append(parts, v.MapIndex(parts[i]))
		}
	default:
		for i := range v.NumField() {
			parts = append(parts, v.Field(i))
		}
	}
	return parts
}
