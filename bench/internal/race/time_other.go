//go:build !unix

package race

import "time"

var began = time.Now()

// ProcessorTime has to make do with the wall clock here.
func ProcessorTime() time.Duration { return time.Since(began) }
