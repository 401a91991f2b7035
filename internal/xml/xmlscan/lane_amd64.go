//go:build !purego

package xmlscan

import "unsafe"

// plainTextLength counts the bytes of the class plainText, sixteen at a time.
//
//go:noescape
func plainTextLength(text unsafe.Pointer) int

func (l lane) skipText(i int) int { return i + plainTextLength(unsafe.Add(l.start, i)) }
