package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"

	"github.com/exmlql/exmlqld/bench/internal/race"
)

// entrant returns a process that runs one contestant on one workload.
func entrant(contestant, workload string, size int) *exec.Cmd {
	self, _ := os.Executable()
	return exec.Command(self, "-windows", *windowsPath, contestant, workload, strconv.Itoa(size))
}

// quamina is built from a module of its own, which keeps it out of the product's dependencies.
func quamina(patterns int) *exec.Cmd {
	_, source, _, _ := runtime.Caller(0)
	command := exec.Command("go", "run", ".", strconv.Itoa(patterns))
	command.Dir = filepath.Join(filepath.Dir(source), "quamina")
	return command
}

// against races some processes with encoding/xml on a workload's documents.
func against(workload string, size int, entrants ...*exec.Cmd) (scores []race.Score, unit float64, err error) {
	scores, err = race.Run(*length, append(entrants, entrant("encoding/xml", workload, size))...)
	if err != nil {
		return nil, 0, err
	}
	return scores, scores[len(entrants)].Rate(), nil
}

func measureScanner(t *table) error {
	for _, size := range []struct {
		name  string
		lines int
	}{{"600-byte", 2}, {"5 KB", 62}} {
		s, unit, err := against("orders", size.lines, entrant("scanner", "orders", size.lines))
		if err != nil {
			return err
		}
		t.rate("scanner, "+size.name+" documents", s[0].Rate(), unit, "")
	}
	return nil
}

func measureFilters(t *table) error {
	const n = 100_000
	s, unit, err := against("filters", n, entrant("exmlqld", "filters", n), quamina(n), entrant("xpath", "filters", n/10))
	if err != nil {
		return err
	}
	t.rate("100,000 filters", s[0].Rate(), unit, fmt.Sprintf("%.2f times Quamina; %s", s[0].Rate()/s[1].Rate(), addCost(s[0])))
	t.peer("Quamina, 100,000 patterns, as JSON", s[1].Rate(), unit, addCost(s[1]))
	t.peer("xmlquery and xpath, 10,000 filters", s[2].Rate(), unit, "")
	return nil
}

func addCost(s race.Score) string {
	return fmt.Sprintf("each added in %.1f µs and held in %d bytes", s.AddTime.Seconds()*1e6, s.Bytes)
}

func measureSequences(t *table) error {
	const n = 10_000
	s, unit, err := against("sequences", n, entrant("exmlqld", "sequences", n))
	if err == nil {
		t.rate("10,000 keyed sequences", s[0].Rate(), unit, "")
	}
	return err
}

// scale reports a workload at a large size, beside the same at a small one.
func scale(t *table, name, workload string, small, large int, more func(race.Score) string) error {
	s, unit, err := against(workload, large, entrant("exmlqld", workload, large), entrant("exmlqld", workload, small))
	if err != nil {
		return err
	}
	note := fmt.Sprintf("%.2f of the rate of %s", s[0].Rate()/s[1].Rate(), grouped(small))
	if more != nil {
		note += "; " + more(s[0])
	}
	t.rate(grouped(large)+" "+name, s[0].Rate(), unit, note)
	return nil
}

func measureMillion(t *table) error {
	return scale(t, "subscriptions of four shapes", "few-shapes", 1000, 1_000_000, addCost)
}

func measureIndexes(t *table) error {
	if err := scale(t, "ranges", "ranges", 1000, 100_000, nil); err != nil {
		return err
	}
	if err := scale(t, "prefixes", "prefixes", 1000, 100_000, nil); err != nil {
		return err
	}
	return scale(t, "different shapes", "all-shapes", 100, 10_000, nil)
}

func measureState(t *table) error {
	held := func(s race.Score) string { return fmt.Sprintf("%d bytes each", s.Bytes) }
	if err := scale(t, "open partial matches", "open", 1000, 1_000_000, held); err != nil {
		return err
	}
	return scale(t, "timers", "timers", 1000, 1_000_000, held)
}

func measureSliding(t *table) error {
	return scale(t, "events under five aggregates", "sliding", 10, 10_000, nil)
}

func measureJoins(t *table) error {
	return scale(t, "open matches joined by $a = $b", "joins", 100, 100_000, nil)
}

func measureGlobe(t *table) error {
	return scale(t, "steps under GLOBE that never complete", "chain", 3, 9, nil)
}

func measureSharing(t *table) error {
	const n = 1000
	s, unit, err := against("extensions", n, entrant("exmlqld", "extensions", n), entrant("unshared", "extensions", n))
	if err == nil {
		t.rate("1,000 extensions of one sequence", s[0].Rate(), unit, fmt.Sprintf("%.0f times the rate with sharing off, and 1/%.0f of the state",
			s[0].Rate()/s[1].Rate(), float64(s[1].Stored)/float64(s[0].Stored)))
	}
	return err
}

func measureWindowsLog(t *table) error {
	const n = 300
	if _, err := os.Stat(*windowsPath); err != nil {
		fmt.Fprintln(os.Stderr, "There is no row for a Windows log; name one with -windows:", err)
		return nil
	}
	s, unit, err := against("windows", n, entrant("exmlqld", "windows", n))
	if err == nil {
		t.rate("300 rules on a real Windows log", s[0].Rate(), unit, "")
	}
	return err
}
