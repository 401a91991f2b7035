package main

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/exmlql/exmlqld/internal/inspect/corpus"
)

func TestPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := pace{speed: 10}, time.Now()
		for _, step := range []struct {
			finish int64
			due    time.Duration
		}{{100, 0}, {120, 2 * time.Second}, {110, 2 * time.Second}, {150, 5 * time.Second}} {
			if err := p.wait(t.Context(), time.Unix(step.finish, 0)); err != nil || time.Since(began) != step.due {
				t.Errorf("finish %d went after %v, want %v: %v", step.finish, time.Since(began), step.due, err)
			}
		}
		if length := time.Since(p.start(corpus.Stamp{Start: time.Unix(120, 0), Finish: time.Unix(150, 0)})); length != 3*time.Second {
			t.Errorf("an interval of 30s became %v", length)
		}
		if start := p.start(corpus.Stamp{Start: time.Unix(150, 0), Finish: time.Unix(150, 0)}); !start.IsZero() {
			t.Errorf("an instant got the start %v", start)
		}
	})
}
