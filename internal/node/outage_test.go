package node

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestEveryRefusalIsAnOutage(t *testing.T) {
	for name, refuse := range map[string]func(r *room, isShort bool){
		"disk":       shortOf(ofDisk),
		"results":    shortOf(ofResults),
		"memory":     shortOf(ofMemory),
		"other node": shortOf(ofOtherNode),
		"log": func(r *room, isShort bool) {
			r.logBytes.Store(0)
			if isShort {
				r.logBytes.Store(r.maxBytes - 100)
			}
			r.forDocuments(200)
		},
	} {
		c := contact{room: &room{maxBytes: 1000}}
		var due []bool
		for _, isShort := range []bool{false, true, true, false, false} {
			refuse(c.room, isShort)
			_, isDue := c.outage()
			c.note()
			c.last.Store(nil) // A slow machine is no outage here.
			due = append(due, isDue)
		}
		// One more record covers the end of the shortage.
		if !slices.Equal(due, []bool{false, true, true, true, false}) {
			t.Errorf("%s: a record is due at %v", name, due)
		}
	}
}

func shortOf(s shortage) func(*room, bool) {
	return func(r *room, isShort bool) { r.set(s, map[bool]string{true: "short"}[isShort]) }
}

func TestALastingShortageOfMemoryReleasesDeadlines(t *testing.T) {
	c := contact{room: &room{maxBytes: 1000}}
	releases := func() bool {
		record, _ := c.outage()
		return strings.Contains(string(record.Body), "releases")
	}
	c.room.set(ofMemory, "short")
	if releases() {
		t.Error("they are released at once")
	}
	c.heldSince.Store(new(time.Now().Add(-2 * longestHold)))
	if !releases() || releases() {
		t.Error("they are not released exactly once")
	}
}
