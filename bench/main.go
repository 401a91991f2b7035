// Bench measures exmlqld beside its peers, checks every run's results, and prints a table.
//
//	go run ./bench [-only REGEXP] [-length 2s] [-chart FILE]
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
	"strconv"
	"time"

	"github.com/exmlql/exmlqld/bench/internal/race"
)

var (
	only        = flag.String("only", "", "run only the experiments whose name matches this regular `expression`")
	length      = flag.Duration("length", 2*time.Second, "how long each contestant runs")
	chartPath   = flag.String("chart", "", "also draw the rates in this SVG `file`")
	windowsPath = flag.String("windows", "../shared/corpus/winevent/security-records-0001-1500.xml", "run 300 rules on this Windows event log, if the `file` exists")
	profilePath = flag.String("profile", "", "with the arguments CONTESTANT WORKLOAD SIZE, run just that and write a CPU profile to this `file`")
)

// An experiment adds rows to the table.
type experiment struct {
	name string
	run  func(*table) error
}

var experiments = []experiment{
	{"replay", measureCommand(fastCases)},
	{"scanner", measureScanner},
	{"filters", measureFilters},
	{"sequences", measureSequences},
	{"million", measureMillion},
	{"indexes", measureIndexes},
	{"state", measureState},
	{"sliding", measureSliding},
	{"joins", measureJoins},
	{"globe", measureGlobe},
	{"sharing", measureSharing},
	{"windows", measureWindowsLog},
	{"batches", measureBatches},
	{"two-cores", measureCores},
	{"slow", measureCommand(slowCases)},
	{"server", measureServer},
	{"publish", measurePublishing},
	{"folder", measureFolder},
	{"loading", measureLoading},
	{"partitions", measurePartitions},
	{"logs", measureLogs},
	{"order", measureOrder},
	{"cluster", measureCluster},
	{"priority", measurePriority},
	{"paper", repeatPaper},
	{"compose", measureComposition},
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	work := report
	if flag.NArg() > 0 {
		work = compete
	} else if *guidePath != "" {
		work = writeGuide
	}
	if err := work(); err != nil {
		log.Fatal(err)
	}
}

func report() error {
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	fmt.Printf("%s on %s/%s, %d cores. E is the rate of encoding/xml's Token on the same bytes in the same run.\n\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	t := newTable(os.Stdout)
	for _, x := range experiments {
		if !wanted.MatchString(x.name) {
			continue
		}
		if err := x.run(t); err != nil {
			return fmt.Errorf("%s: %w", x.name, err)
		}
	}
	if *chartPath != "" {
		return os.WriteFile(*chartPath, t.chart(), 0o644) //nolint:gosec // A chart is for everyone to read.
	}
	return nil
}

// compete is what each process of a race does.
func compete() error {
	contestant, newWorkload := contestants[flag.Arg(0)], workloads[flag.Arg(1)]
	size, err := strconv.Atoi(flag.Arg(2))
	if contestant == nil || newWorkload == nil || err != nil {
		return fmt.Errorf("%q are not a contestant, a workload and a size", flag.Args())
	}
	prepare := func(score *race.Score) race.Task { return contestant(newWorkload(size), score) }
	if *profilePath != "" {
		return profile(prepare(new(race.Score)))
	}
	return race.Serve(prepare)
}

func profile(task race.Task) error {
	runtime.GOMAXPROCS(1)
	return profiled(*profilePath, func() error {
		for range *length / race.Turn {
			race.TakeTurn(task)
		}
		return task.Verify()
	})
}

func profiled(path string, work func() error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return work()
}
