// Package race measures tasks against each other, on one core each.
//
// Each task has a process of its own, so that it pays for its own garbage and for no other's.
// They take short turns, so that the machine's drift touches all alike.
package race

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"time"
)

// Task is work that can be done one document at a time.
type Task interface {
	Step()
	// Verify says whether the results so far were the expected ones.
	Verify() error
}

// Score is what a task has done so far.
type Score struct {
	Steps int
	// Spent is processor time, including that of the garbage collector.
	Spent time.Duration
	// AddTime and Bytes are for each subscription or open match, where the task measures them.
	AddTime time.Duration
	Bytes   int
	// Stored counts the occurrences held in the steady state.
	Stored int
}

// Rate returns the steps in a second.
func (s Score) Rate() float64 { return float64(s.Steps) / s.Spent.Seconds() }

// Turn is how long a task runs at a time.
const Turn = 20 * time.Millisecond

// Serve prepares a task, and then takes a turn for each line of standard input.
func Serve(prepare func(*Score) Task) error {
	runtime.GOMAXPROCS(1)
	var score Score
	task := prepare(&score)
	out, start := json.NewEncoder(os.Stdout), ProcessorTime()
	for turns := bufio.NewScanner(os.Stdin); turns.Scan(); {
		if score.Steps == 0 {
			start = ProcessorTime()
		}
		score.Steps += TakeTurn(task)
		score.Spent = ProcessorTime() - start
		if err := out.Encode(score); err != nil {
			return err
		}
	}
	return task.Verify()
}

// TakeTurn runs a task for about one Turn, and returns its steps.
func TakeTurn(task Task) (steps int) {
	for began, batch := ProcessorTime(), 1; ProcessorTime()-began < Turn; batch = min(batch+1+batch/4, 1024) {
		for range batch {
			task.Step()
		}
		steps += batch
	}
	return steps
}

// Cost returns the processor time and the lasting heap that work takes, for each of n things.
func Cost(n int, work func()) (each time.Duration, bytes int) {
	heap, began := heapBytes(), ProcessorTime()
	work()
	each = (ProcessorTime() - began) / time.Duration(n)
	return each, (heapBytes() - heap) / n
}

func heapBytes() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// Counted compares a number of results with the expected one.
func Counted(results, expected int) error {
	if results != expected {
		return fmt.Errorf("%d results, where %d were expected", results, expected)
	}
	return nil
}
