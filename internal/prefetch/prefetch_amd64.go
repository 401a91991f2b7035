//go:build !purego

package prefetch

import "unsafe"

// Bytes asks for n bytes from p on. They need not belong to the program.
//
//go:noescape
func Bytes(p unsafe.Pointer, n int)
