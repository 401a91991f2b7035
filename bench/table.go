package main

import (
	"bytes"
	"fmt"
	"html"
	"io"
	"strconv"
)

// A table prints its rows as they come, in Markdown.
type table struct {
	out  io.Writer
	bars []bar
}

type bar struct {
	name   string
	units  float64
	isPeer bool
}

func newTable(out io.Writer) *table {
	fmt.Fprint(out, "| workload | documents a second | E | notes |\n| --- | ---: | ---: | --- |\n")
	return &table{out: out}
}

func (t *table) rate(name string, rate, unit float64, note string) {
	t.add(bar{name, rate / unit, false}, rate, note)
}
func (t *table) peer(name string, rate, unit float64, note string) {
	t.add(bar{name, rate / unit, true}, rate, note)
}

func (t *table) add(b bar, rate float64, note string) {
	t.bars = append(t.bars, b)
	fmt.Fprintf(t.out, "| %s | %s | %s | %s |\n", b.name, rounded(rate), b.figure(), note)
}

// plain adds a row that is not measured in E.
func (t *table) plain(name string, rate float64, note string) {
	fmt.Fprintf(t.out, "| %s | %s | | %s |\n", name, rounded(rate), note)
}

func (b bar) figure() string {
	if b.units < 0.1 {
		return fmt.Sprintf("%.4f", b.units)
	}
	return fmt.Sprintf("%.1f", b.units)
}

// rounded keeps three digits, which is more than a run repeats.
func rounded(rate float64) string {
	n, _ := strconv.ParseFloat(strconv.FormatFloat(rate, 'g', 3, 64), 64)
	return grouped(int(n))
}

func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

func (t *table) chart() []byte {
	const left, width, row, top = 300, 420, 24, 40
	longest := 1.0
	for _, b := range t.bars {
		longest = max(longest, b.units)
	}
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#222">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="%d" y="22" font-weight="bold">Rate on one core, as a multiple of encoding/xml's tokenizer</text>
`, left+width+60, top+row*len(t.bars)+8, left)
	for i, b := range t.bars {
		y, length, colour := top+i*row, max(1, b.units/longest*width), "#1f6feb"
		if b.isPeer {
			colour = "#9aa4af"
		}
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.0f" height="16" fill="%s"/><text x="%.0f" y="%d">%s</text>`+"\n",
			left-8, y+13, html.EscapeString(b.name), left, y, length, colour, left+length+6, y+13, b.figure())
	}
	return append(svg.Bytes(), "</svg>\n"...)
}
