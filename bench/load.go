package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/bench/internal/race"
	"github.com/exmlql/exmlqld/bench/internal/workload"
	"github.com/exmlql/exmlqld/server"
)

// measureLoading times the real commands on one file of subscriptions, in turn: replay with one document, and sub add to a new server.
func measureLoading(t *table) error {
	const n, rounds = 100_000, 3
	folder, err := os.MkdirTemp("", "exmlqld-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	w := workloads["filters"](n)
	var rules []byte
	for i := range n {
		rules = fmt.Appendf(rules, "SUBSCRIPTION %s\n%s\n", workload.Name(i), w.Query(i))
	}
	document, _ := w.Next()
	program, queries, input := filepath.Join(folder, "exmlqld"), filepath.Join(folder, "rules.exmlql"), filepath.Join(folder, "input.xml")
	_, _, err = timed("go", "build", "-o", program, "github.com/exmlql/exmlqld/cmd/exmlqld")
	if err = errors.Join(err, os.WriteFile(queries, rules, 0o600), os.WriteFile(input, document, 0o600)); err != nil {
		return err
	}
	var replaying, adding time.Duration
	for round := range rounds {
		_, replayed, err := timed(program, "replay", queries, input)
		if err != nil {
			return err
		}
		s, err := server.Start(context.Background(), server.Options{DataDir: filepath.Join(folder, fmt.Sprint(round)), Listen: "127.0.0.1:0"})
		if err != nil {
			return err
		}
		printed, added, err := timed(program, "sub", "add", "--server", s.URL(), queries)
		if err = errors.Join(err, s.Stop(), race.Counted(strings.Count(printed, "created "), n)); err != nil {
			return err
		}
		replaying, adding = replaying+replayed, adding+added
	}
	t.plain("`sub add` of 100,000 filters, in subscriptions", n*rounds/adding.Seconds(),
		fmt.Sprintf("%.1f times as long as `replay` takes to load them", adding.Seconds()/replaying.Seconds()))
	return nil
}

func timed(program string, args ...string) (printed string, spent time.Duration, err error) {
	began := time.Now()
	out, err := exec.Command(program, args...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %.500s", args[0], err, out)
	}
	return string(out), time.Since(began), err
}
