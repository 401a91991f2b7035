// Package corpus reads and writes XML documents one after another, each with an
// optional stamp that gives its subject, interval and headers.
//
// The reader only finds where documents begin and end. Whether one is
// well-formed is for the scanner to say.
package corpus

import (
	"fmt"
	"regexp"
	"strconv"
)

// Place is a position in a file. Line and Column count from 1, and are zero if unknown.
type Place struct {
	File         string
	Line, Column int
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Document is one document of a corpus, from its prolog to the end of its root element.
type Document struct {
	Stamp
	XML []byte
	// Place is where the document starts.
	Place Place
	// A record of Options.Each has a prolog and namespaces added. From the
	// position inXML on, XML is the file's own text from the position inFile.
	inXML, inFile position
}

// Locate turns a line and column of d.XML into a place in its file.
func (d *Document) Locate(line, column int) Place {
	switch {
	case line == d.inXML.line && column >= d.inXML.column:
		return Place{d.Place.File, d.inFile.line, d.inFile.column + column - d.inXML.column}
	case line > d.inXML.line:
		return Place{d.Place.File, d.inFile.line + line - d.inXML.line, column}
	}
	return d.Place
}

// The scanner points at an open element in these words.
var lineOfElement = regexp.MustCompile(`> of line (\d+)`)

// LocateCause turns the line of d.XML that a refusal mentions into a line of its file.
func (d *Document) LocateCause(cause string) string {
	found := lineOfElement.FindStringSubmatchIndex(cause)
	if found == nil {
		return cause
	}
	line, _ := strconv.Atoi(cause[found[2]:found[3]])
	return cause[:found[2]] + strconv.Itoa(d.Locate(line, 1).Line) + cause[found[3]:]
}

// Error tells of a document or a file that could not be read. Reading can go on after it.
type Error struct {
	Place Place
	Cause string
	// Oversized marks a document larger than Options.MaxBytes.
	Oversized bool
}

func (e *Error) Error() string { return e.Place.String() + ": " + e.Cause }
