// Package prefetch tells the processor of memory that is about to be read, so
// that it waits for several cache lines at once. It changes nothing but speed.
package prefetch

import "unsafe"

// Bytes asks for n bytes from p on. They need not belong to the program.
func Bytes(p unsafe.Pointer, n int) { At(uintptr(p), n) }

// ToWrite is Bytes for memory that is about to be written, and that another core may hold.
func ToWrite(p unsafe.Pointer, n int) { ToWriteAt(uintptr(p), n) }
