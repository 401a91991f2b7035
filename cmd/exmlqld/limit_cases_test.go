package main

import (
	"testing"

	"github.com/exmlql/exmlqld/internal/disk"
	"github.com/exmlql/exmlqld/internal/inspect/cases"
)

// These conformance cases set limits, whose flags only the command has.
func TestCasesWithLimits(t *testing.T) {
	all, err := cases.ReadAll(disk.FS, "testdata/limits")
	if err != nil || len(all) == 0 {
		t.Fatalf("read %d cases: %v", len(all), err)
	}
	for _, c := range all {
		if err := (cases.Runner{LimitFlags: addLimitFlags}).Test(c); err != nil {
			t.Errorf("%s: %v", c.Name, err)
		}
	}
}
