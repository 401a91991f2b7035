package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/bench/internal/race"
	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/server"
)

const (
	// overload is the work that the server is given, as a multiple of what its engine can do.
	overload = 3
	// Alarms go out at a steady pace, whether or not the last has been answered.
	alarmEvery, alarmsInRound = 10 * time.Millisecond, 300
	costlyRules               = 4
	// flaggedEvery is how many batches there are to one that the costly rules detect.
	flaggedEvery = 100
)

// priorityRules has an alarm, and rules that compare each reading of a batch with every other.
func priorityRules(priority int) map[string]string {
	rules := map[string]string{"alarm": fmt.Sprintf(`WHERE <smoke n=$n/> PRIORITY %d CONSTRUCT <fire n=$n/>`, priority)}
	for i := range costlyRules {
		rules[fmt.Sprint("costly", i)] = fmt.Sprintf(`WHERE <batch><r v=$x/><r v=$y/></batch>, $x * $y < -%d CONSTRUCT <odd/>`, i+1)
	}
	return rules
}

func batch(n int) []byte {
	last := 2
	if n%flaggedEvery == 0 {
		last = -9
	}
	return fmt.Appendf(nil, `<batch>%s<r v="%d"/></batch>`, strings.Repeat(`<r v="1"/>`, 20), last)
}

// capacity is the best rate at which a bare engine takes batches, which no server with one partition can pass.
func capacity() (rate float64, resultsOfFlagged int, err error) {
	e := core.New(core.Config{OnResult: func(core.Result) { resultsOfFlagged++ }})
	for name, text := range priorityRules(0) {
		err = errors.Join(err, e.Subscribe(name, text))
	}
	const turns = 20
	for range turns {
		began := time.Now()
		for n := range flaggedEvery {
			e.Publish(core.Document{Subject: "xml.in", XML: batch(n), Finish: origin})
		}
		rate = max(rate, flaggedEvery/time.Since(began).Seconds())
	}
	return rate, resultsOfFlagged / turns, err
}

// An alarmTrial times alarms, from their publishing until a consumer has their stored results.
type alarmTrial struct {
	*system
	alarms  *client.Watcher
	batches int
	// calm and loaded are the delays. Under load, the costly rules got through handled of the sent entries.
	calm, loaded  []time.Duration
	handled, sent uint64
}

// round sends alarms, among batches at a rate.
func (a *alarmTrial) round(ctx context.Context, rate float64) (delays []time.Duration, err error) {
	sentAt, failed := make(chan time.Time, alarmsInRound), make(chan error, 1)
	go func() { failed <- a.send(ctx, rate, sentAt) }()
	for at := range sentAt {
		if _, err := a.alarms.Next(ctx); err != nil {
			return nil, err
		}
		delays = append(delays, time.Since(at))
	}
	return delays, <-failed
}

func (a *alarmTrial) send(ctx context.Context, rate float64, sentAt chan<- time.Time) error {
	defer close(sentAt)
	publisher, began := a.api.Publisher(), time.Now()
	for alarms, batches := 0, 0; alarms < alarmsInRound; {
		xml, since := batch(a.batches), time.Since(began)
		switch {
		case float64(batches) < rate*since.Seconds():
			batches, a.batches = batches+1, a.batches+1
		case since >= time.Duration(alarms)*alarmEvery:
			xml, alarms = fmt.Appendf(nil, `<smoke n="%d"/>`, alarms), alarms+1
			sentAt <- time.Now()
		default:
			time.Sleep(time.Millisecond)
			continue
		}
		if err := publisher.Publish(ctx, client.Document{Subject: "xml.in", XML: xml}); err != nil {
			return err
		}
	}
	return publisher.Flush(ctx)
}

// turn has a calm round and a loaded one, and then lets the costly rules catch up.
func (a *alarmTrial) turn(ctx context.Context, rate float64) error {
	calm, err := a.round(ctx, 0)
	if err != nil {
		return err
	}
	before, err := a.waitFor(ctx, "all is handled", isCaughtUp)
	if err != nil {
		return err
	}
	loaded, err := a.round(ctx, rate)
	if err != nil {
		return err
	}
	after, err := a.api.Status(ctx)
	if err != nil {
		return err
	}
	a.calm, a.loaded = append(a.calm, calm...), append(a.loaded, loaded...)
	a.handled, a.sent = a.handled+after.Sequence-before.Sequence, a.sent+after.Sequence+after.Lag-before.Sequence
	_, err = a.waitFor(ctx, "the costly rules have caught up", isCaughtUp)
	return err
}

func p99(delays []time.Duration) float64 {
	slices.Sort(delays)
	return delays[len(delays)*99/100].Seconds() * 1000
}

// measurePriority overloads a server with costly rules, first with an alarm of a higher priority and then of the same.
func measurePriority(t *table) error {
	rate, resultsOfFlagged, err := capacity()
	if err != nil {
		return err
	}
	t.plain("costly rules, bare engine", rate, "")
	for _, run := range []struct{ priority, turns int }{{1, 4}, {0, 1}} {
		a, err := tryAlarms(run.priority, run.turns, overload*rate, resultsOfFlagged)
		if err != nil {
			return err
		}
		note := fmt.Sprintf("p99 %.1f ms, %.1f times its unloaded %.1f ms", p99(a.loaded), p99(a.loaded)/p99(a.calm), p99(a.calm))
		if run.priority > 0 {
			note += fmt.Sprintf("; the costly rules were given %.1f times what they did", float64(a.sent)/float64(a.handled))
		}
		t.plain(fmt.Sprintf("three times that, and an alarm of priority %d", run.priority), overload*rate, note)
	}
	return nil
}

func tryAlarms(priority, turns int, rate float64, resultsOfFlagged int) (a *alarmTrial, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	a = new(alarmTrial)
	a.system, err = startSystem(ctx, server.Options{Subscriptions: priorityRules(priority)})
	defer func() { err = errors.Join(err, a.stop()) }()
	if err != nil {
		return a, err
	}
	if a.alarms, err = a.api.Watch(ctx, client.WatchOptions{Subscription: "alarm"}); err != nil {
		return a, err
	}
	defer a.alarms.Close()
	for range turns {
		if err := a.turn(ctx, rate); err != nil {
			return a, err
		}
	}
	results := 0
	for s, err := range a.api.Subscriptions(ctx) {
		if results += int(s.Results); err != nil {
			return a, err
		}
	}
	return a, race.Counted(results, 2*turns*alarmsInRound+(a.batches+flaggedEvery-1)/flaggedEvery*resultsOfFlagged)
}
