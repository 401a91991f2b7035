//go:build !amd64 || purego

package prefetch

import "unsafe"

// Bytes does nothing on this processor.
func Bytes(unsafe.Pointer, int) {}
