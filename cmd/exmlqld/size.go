package main

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// byteSize is a number of bytes, such as 4096, 64KiB or 1.5GB.
type byteSize int64

var sizeUnits = []struct {
	name  string
	bytes int64
}{
	{"TiB", 1 << 40}, {"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10},
	{"TB", 1e12}, {"GB", 1e9}, {"MB", 1e6}, {"KB", 1e3},
	{"T", 1 << 40}, {"G", 1 << 30}, {"M", 1 << 20}, {"K", 1 << 10}, {"B", 1},
}

func (s *byteSize) Set(text string) error {
	number, unit := strings.ToUpper(text), int64(1)
	for _, u := range sizeUnits {
		if rest, ok := strings.CutSuffix(number, strings.ToUpper(u.name)); ok {
			number, unit = rest, u.bytes
			break
		}
	}
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if n *= float64(unit); err != nil || !(n >= 0 && n < math.MaxInt64) {
		return errors.New("want a size such as 4096, 64KiB or 8MiB")
	}
	*s = byteSize(n)
	return nil
}

func (s *byteSize) String() string {
	for _, u := range sizeUnits[:4] {
		if n := int64(*s); n > 0 && n%u.bytes == 0 {
			return strconv.FormatInt(n/u.bytes, 10) + u.name
		}
	}
	return strconv.FormatInt(int64(*s), 10)
}
