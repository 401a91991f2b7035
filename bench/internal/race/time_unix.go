//go:build unix

package race

import (
	"syscall"
	"time"
)

// ProcessorTime returns how long this process has run, which other work on the machine disturbs less than a wall clock.
func ProcessorTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
