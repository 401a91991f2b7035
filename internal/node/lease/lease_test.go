package lease

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/durable"
)

func TestAssign(t *testing.T) {
	for _, c := range []struct {
		holds [][]int
		want  string
	}{
		{[][]int{nil, nil, nil}, "aabbc"},
		{[][]int{{0, 1, 2}, {3, 4}, nil}, "aacbb"},
		{[][]int{{4}, {1, 2}}, "bbbaa"},
		{[][]int{{0, 1}, {0, 2}, {3}}, "aabcb"},
		{[][]int{nil, {4}, {3}, {2}, {1}, {0}}, "fedcb"},
	} {
		var live []lease
		for i, holds := range c.holds {
			live = append(live, lease{Node: string(rune('a' + i)), Holds: holds})
		}
		got := assign(5, live)
		if slices.Reverse(live); strings.Join(got, "") != c.want || !reflect.DeepEqual(got, assign(5, live)) {
			t.Errorf("%v gives %v, want %s in any order", c.holds, got, c.want)
		}
	}
}

type leaderless struct{ jetstream.JetStream }

func (leaderless) PublishMsg(context.Context, *nats.Msg, ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	return nil, jetstream.ErrNoStreamResponse
}

func TestANodeIsCutOffWhenItsLeaseRunsOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &Holder{Node: "a", Partitions: 1, Link: &durable.Link{JS: leaderless{}}}
		l.renewed.Store(new(time.Now()))
		for _, want := range []bool{false, false, true} {
			if ok := l.Renew(t.Context(), nil).IsKnown; ok || l.IsCutOff() != want {
				t.Fatalf("renewed: %v, cut off: %v", ok, l.IsCutOff())
			}
			time.Sleep(2 * time.Second)
		}
	})
}
