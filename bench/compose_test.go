package main

import (
	"io"
	"testing"
)

func TestTheIndexComposesAsWellAsSubstitution(t *testing.T) {
	if err := (compositionTrial{10, 25, 0.5}).measure(newTable(io.Discard), 200, 50); err != nil {
		t.Error(err)
	}
}

func TestGeneratedPatternsHaveTheirMeanSize(t *testing.T) {
	for size := range patternShapes {
		nodes := 0
		for _, p := range newPatternGenerator(0, 0).sized(100, size) {
			nodes += p.nodes
		}
		if mean := float64(nodes) / 100; mean < 0.98*float64(size) || mean > 1.02*float64(size) {
			t.Errorf("the mean is %v, not %d", mean, size)
		}
	}
}
