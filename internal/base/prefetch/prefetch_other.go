//go:build !amd64 || purego

package prefetch

import "unsafe"

// At does nothing on this processor.
func At(uintptr, int) {}

// ToWrite does nothing on this processor.
func ToWrite(unsafe.Pointer, int) {}
