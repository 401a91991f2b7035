//go:build !amd64 || purego

package prefetch

// At does nothing on this processor.
func At(uintptr, int) {}

// ToWriteAt does nothing on this processor.
func ToWriteAt(uintptr, int) {}
