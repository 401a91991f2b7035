package stream

import (
	"encoding/json"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

func TestOnlyALeaderIsBelieved(t *testing.T) {
	for cluster, want := range map[string]bool{
		`null`:           true,
		`{"leader":"a"}`: true,
		`{"leader":"a","replicas":[{"name":"b"},{"name":"c"}]}`: true,
		`{"replicas":[{"name":"b"},{"name":"c"}]}`:              false,
		`{"leader":"b","replicas":[{"name":"b"},{"name":"c"}]}`: false,
	} {
		var info *jetstream.ClusterInfo
		if err := json.Unmarshal([]byte(cluster), &info); err != nil || isFromLeader(info) != want {
			t.Errorf("%s: want %v, with %v", cluster, want, err)
		}
	}
}
