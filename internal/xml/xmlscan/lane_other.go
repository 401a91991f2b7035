//go:build !amd64 || purego

package xmlscan

func (l lane) skipText(i int) int { return l.skip(i, plainText) }
