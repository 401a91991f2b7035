package main

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/bench/internal/race"
	"github.com/exmlql/exmlqld/bench/internal/workload"
)

// A replayCase is a workload for the whole replay command, which has so many rules or entries, and documents.
type replayCase struct {
	name            string
	size, documents int
	make            func(size, documents int) workload.Replay
}

func differing(query string) func(int, int) workload.Replay {
	return func(size, documents int) workload.Replay { return workload.Differing(seed, query, size, documents) }
}

func filtering(predicate string) func(int, int) workload.Replay {
	return differing(`WHERE <shipment host=$h zone=$z><id>$i</><fee>$f</><remark>$r</></>, ` + predicate + ` CONSTRUCT <hit id=$i/>`)
}

func lookups(predicate string) func(int, int) workload.Replay {
	query := `WHERE <shipment host=$h zone=$z><id>$i</></>, <party net=$net prefix=$p from=$from to=$to/> IN TABLE t, ` + predicate + ` CONSTRUCT <hit id=$i/>`
	return func(size, documents int) workload.Replay { return workload.Lookups(seed, query, size, documents) }
}

var (
	sequencesCase = replayCase{"10,000 keyed sequences", 10_000, 200_000, func(n, d int) workload.Replay { return workload.Deliveries(seed, n, d) }}
	equalCase     = replayCase{"10,000 equalities", 10_000, 200_000, differing(`WHERE <shipment><id>$i</><sender><id>K{n}</></></> CONSTRUCT <hit id=$i/>`)}

	shortStatements = replayCase{"statements of 4,000 entries", 4000, 200, workload.Statements}
	longStatements  = replayCase{"statements of 40,000 entries", 40_000, 20, workload.Statements}

	fastCases = []replayCase{
		sequencesCase,
		equalCase,
		{"10,000 substrings", 10_000, 200_000, filtering(`contains($r, "acct/{code}/")`)},
		{"10,000 globs", 10_000, 200_000, filtering(`like($r, "*ACCT/{code}/*")`)},
		{"10,000 regular expressions", 10_000, 200_000, filtering(`matches($r, "(?i)acct/{code}/\d+")`)},
		{"10,000 networks", 10_000, 200_000, filtering(`in_cidr($h, "{net}.0/24")`)},
		{"10,000 pairs of ranges", 10_000, 200_000, filtering(`$f >= 0, $f < 1000, $z >= {n}, $z < {next}`)},
		{"10,000 XPaths", 10_000, 100_000, differing(`WHERE XPATH "/shipment[sender/id = 'K{n}']" CONSTRUCT <hit/>`)},
		{"2,000 detection rules", 2000, 150_000, func(n, d int) workload.Replay { return workload.Detections(seed, n, d) }},
		{"a table of 100,000 networks", 100_000, 100_000, lookups(`in_cidr($h, $net)`)},
		{"a table of 100,000 prefixes", 100_000, 100_000, lookups(`starts_with($h, $p)`)},
		{"a table of 100,000 ranges", 100_000, 100_000, lookups(`$from <= $z, $z < $to`)},
		shortStatements, longStatements,
	}
)

// A round is short, and differs from the next by up to half.
const replayRounds = 11

// measureCommand times the whole replay command on one core, in turns with encoding/xml on the same file.
func measureCommand(cases []replayCase) func(*table) error {
	return func(t *table) error {
		return eachCase(cases, func(name string, c *command) error {
			var rates, units []float64
			for range replayRounds {
				rate, err := c.rate()
				if err != nil {
					return err
				}
				unit, err := tokenizeLines(c.Corpus)
				if err != nil {
					return err
				}
				rates, units = append(rates, rate), append(units, rate*unit.Seconds()/float64(c.Documents))
			}
			t.rate("`replay`, "+name, median(rates), median(rates)/median(units), "")
			return nil
		})
	}
}

// measureBatches gives long and short statements turns, and compares what one of each costs.
func measureBatches(t *table) error {
	return eachCase([]replayCase{shortStatements}, func(_ string, short *command) error {
		return eachCase([]replayCase{longStatements}, func(name string, long *command) error {
			var rates, costs []float64
			for range replayRounds {
				shortRate, errShort := short.rate()
				longRate, errLong := long.rate()
				if err := errors.Join(errShort, errLong); err != nil {
					return err
				}
				rates, costs = append(rates, longRate), append(costs, shortRate/longRate)
			}
			t.plain("`replay`, "+name, median(rates),
				fmt.Sprintf("%.1f times the cost of a tenth of them; its rounds gave %.1f to %.1f", median(costs), slices.Min(costs), slices.Max(costs)))
			return nil
		})
	})
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// A command is the built program, in a folder with the files of a workload.
type command struct {
	workload.Replay
	folder string
}

func eachCase(cases []replayCase, measure func(name string, c *command) error) error {
	folder, err := os.MkdirTemp("", "exmlqld-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	output, err := exec.Command("go", "build", "-o", folder, "github.com/exmlql/exmlqld/cmd/exmlqld").CombinedOutput() //nolint:gosec // The folder is ours.
	if err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	for _, each := range cases {
		c := &command{each.make(each.size, each.documents), folder}
		// One document is enough to have the tables indexed, which is part of loading.
		first, _, _ := bytes.Cut(c.Corpus, []byte("\n"))
		for name, text := range map[string][]byte{"rules.exmlql": c.Rules, "table.xml": c.Table, "corpus.xml": c.Corpus, "first.xml": first} {
			err = errors.Join(err, os.WriteFile(filepath.Join(folder, name), text, 0o600))
		}
		if err == nil {
			err = measure(each.name, c)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", each.name, err)
		}
	}
	return nil
}

// rate is for one core, by processor time.
func (c *command) rate() (float64, error) {
	took, err := c.time(0)
	return c.perSecond(took.processor), err
}

// perSecond counts the documents after the first, which is part of loading.
func (c *command) perSecond(took time.Duration) float64 {
	return float64(c.Documents-1) / took.Seconds()
}

type spent struct{ processor, wall time.Duration }

// time returns how long the corpus takes on the cores with these numbers, less the loading of the rules.
func (c *command) time(cores ...int) (spent, error) {
	loading, _, errLoading := c.run("first.xml", cores)
	whole, results, err := c.run("corpus.xml", cores)
	return spent{whole.processor - loading.processor, whole.wall - loading.wall}, errors.Join(errLoading, err, race.Counted(results, c.Results))
}

func (c *command) run(input string, cores []int) (_ spent, results int, err error) {
	out, err := os.Create(filepath.Join(c.folder, fmt.Sprint("results", cores[0])))
	if err != nil {
		return spent{}, 0, err
	}
	defer out.Close()
	replay := exec.Command(filepath.Join(c.folder, "exmlqld"), "replay", "rules.exmlql", input) //nolint:gosec // We built it.
	if c.Table != nil {
		replay.Args = append(replay.Args, "--table", "t=table.xml")
	}
	if taskset, err := exec.LookPath("taskset"); err == nil && len(cores) == 1 { // A process that changes cores loses its caches.
		replay.Path, replay.Args = taskset, slices.Concat([]string{taskset, "-c", fmt.Sprint(cores[0])}, replay.Args)
	}
	var messages bytes.Buffer
	replay.Dir, replay.Stdout, replay.Stderr = c.folder, out, &messages
	replay.Env = append(os.Environ(), fmt.Sprint("GOMAXPROCS=", len(cores)))
	began := time.Now()
	if err := replay.Run(); err != nil {
		return spent{}, 0, fmt.Errorf("%w: %s", err, &messages)
	}
	took := spent{replay.ProcessState.UserTime() + replay.ProcessState.SystemTime(), time.Since(began)}
	printed, err := os.ReadFile(out.Name())
	return took, bytes.Count(printed, []byte("<hit")), err
}

// tokenizeLines returns the processor time that encoding/xml takes for the document on each line.
func tokenizeLines(corpus []byte) (time.Duration, error) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	began := race.ProcessorTime()
	for line := range bytes.Lines(corpus) {
		var err error
		for decoder := xml.NewDecoder(bytes.NewReader(line)); err == nil; {
			_, err = decoder.Token()
		}
		if !errors.Is(err, io.EOF) {
			return 0, err
		}
	}
	return race.ProcessorTime() - began, nil
}
