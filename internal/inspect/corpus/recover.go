package corpus

import "bytes"

// A broken document has no end to find, so this file guesses where the next one starts.
// A guess that is too late loses good documents. One that is too early is worse: it
// makes documents out of the parts of a bad one.

// history is what a stream's good documents tell about the shape of the others.
type history struct {
	roots    map[string]struct{}
	lastRoot string
	oneLine  bool // the last one stood on one line

	// Looking ahead and coming back could cost the square of a stream's length.
	// wasted counts what was read again, and readTo is how far the looking went.
	wasted, readTo int64
	// unclosedTo says, for each kind of section, up to where none is known to close.
	unclosedTo [len(sections)]int64
}

func (h *history) remember(root, element []byte) {
	h.oneLine = bytes.IndexByte(element, '\n') < 0
	h.rememberRoot(root)
}

func (h *history) rememberRoot(root []byte) {
	const maxRoots, maxRootBytes = 256, 256
	if string(root) == h.lastRoot || len(h.roots) == maxRoots || len(root) > maxRootBytes || h.knows(root) {
		return
	}
	if h.roots == nil {
		h.roots = map[string]struct{}{}
	}
	h.lastRoot = string(root)
	h.roots[h.lastRoot] = struct{}{}
}

func (h *history) knows(root []byte) bool {
	_, ok := h.roots[string(root)]
	return ok
}

// pastRoot returns the end of the root element at i, or the best guess at one. If it
// has to move the window to get there, dropped is true. labelled says that the document
// has a stamp or a declaration, as the next one then probably does.
func (s *splitter) pastRoot(i int, labelled bool) (end int, dropped bool) {
	h := &s.history
	search := search{splitter: s, labelled: labelled, failedAt: i}
	search.hasty = s.offset < h.readTo && h.wasted > 4*(s.offset+2*int64(s.reach))
	if !search.hasty {
		end, ok := s.pastElement(i)
		if ok {
			h.remember(s.slice(s.nameAt(i)), s.text[i:end])
			return end, false
		}
		search.failedAt = end
		search.closesRoot = len(s.open) == 1 && s.hasPrefix(end, "</")
	}
	end, stop := search.run(i)
	if !search.dropped {
		stop = max(stop, search.failedAt)
		h.wasted += s.offsetOf(stop) - s.offsetOf(end)
		h.readTo = max(h.readTo, s.offsetOf(stop))
	}
	return end, search.dropped
}

// search looks for the end of a broken or oversized document. The root's end tag settles
// it. If a sure sign of another document comes first, or the end of the stream or of
// the window, the earliest likely start is taken instead.
type search struct {
	*splitter
	labelled   bool
	failedAt   int  // where the tags stopped nesting
	closesRoot bool // that was at an end tag with only the root open
	hasty      bool // take the first likely start without looking further

	root     string
	rootEnd  int // of its start tag
	depth    int // open elements with the root's name
	closed   bool
	repeats  bool // one with the root's name has followed a complete one
	indented bool
	dropped  bool

	// The first likely starts, or 0: by an element's name, and by its being at the margin.
	byName, byLayout int
}

// run returns the end of the document whose root is at i, and how far it looked.
func (x *search) run(i int) (end, stop int) {
	x.root = string(x.slice(x.nameAt(i)))
	x.rootEnd, _ = x.pastTag(i + 1)
	if x.depth = 1; x.text[x.rootEnd-1] == '>' && x.isEmptyTag(x.rootEnd) {
		return x.rootEnd, x.rootEnd
	}
	for i = x.rootEnd; ; {
		var found bool
		i, found = x.index(i, '<')
		switch {
		case !found && !x.full():
			return x.guess(i), i
		case x.offsetOf(i)-x.offset > int64(x.reach/2):
			if end := x.guessAtLimit(i); end < i {
				return end, i
			}
			x.skipText(i - 1)
			i, x.dropped, x.failedAt, x.byName, x.byLayout = 1, true, 0, 0, 0
			continue
		}
		if start := x.frameBefore(i); start >= x.rootEnd && !x.dropped || start > 0 && x.dropped {
			return start, i
		}
		if start, ok := x.sureStart(i); ok {
			if x.labelled {
				x.byLayout = 0
			}
			return x.guess(start), i
		}
		var done bool
		if i, done = x.step(i); done {
			if x.depth == 0 {
				return i, i
			}
			return x.guess(i), i
		}
	}
}

// step passes the markup at i. It returns true if there is no need to look further.
func (x *search) step(i int) (next int, done bool) {
	switch {
	case x.atStartTag(i):
		return x.startTag(i)
	case x.at(i+1) == '/':
		return x.endTag(i)
	}
	return x.pastSectionIfClosed(i), false
}

func (x *search) startTag(i int) (next int, done bool) {
	extent := x.nameAt(i)
	name := x.slice(extent)
	isRoot := string(name) == x.root
	atMargin, isIndented := x.layoutAt(i)
	atMargin = atMargin || x.text[i-1] == 0
	x.indented = x.indented || isIndented
	inRecord := x.records != nil
	switch {
	case isRoot && (inRecord || !isIndented || x.position.column > 1), atMargin && !inRecord && x.history.knows(name):
		x.byName = firstOf(x.byName, i)
		if x.hasty || i >= x.failedAt && (atMargin || inRecord) {
			return i, true
		}
	case atMargin && !inRecord && !x.dropped && (x.indented || x.history.oneLine || x.found == 0 && x.byLayout == 0):
		x.byLayout = firstOf(x.byLayout, i)
		if x.hasty {
			return i, true
		}
	}
	end, ok := x.pastTag(extent.to)
	if isRoot {
		x.repeats = x.repeats || x.closed
		if ok && x.isEmptyTag(end) {
			x.closed = true
		} else {
			x.depth++
		}
	}
	return end, false
}

func (x *search) endTag(i int) (next int, done bool) {
	extent := x.nameAt(i)
	end, _ := x.pastTag(extent.to)
	switch name := x.slice(extent); {
	case string(name) == x.root:
		x.closed = true
		x.depth--
		return end, x.depth == 0
	case x.records != nil && x.records.isParent(name) && i >= x.failedAt:
		return i, true
	case x.closesRoot && i == x.failedAt && !x.dropped:
		x.byName = firstOf(x.byName, end)
	}
	return end, false
}

// guess returns the earliest likely start before stop, or stop.
func (x *search) guess(stop int) int {
	if x.dropped {
		return stop
	}
	if x.byLayout > 0 && !x.indented && !x.history.oneLine && !x.documentOnEachLine(stop) {
		x.byLayout = 0
	}
	return firstOf(firstOf(x.byName, x.byLayout), stop)
}

// guessAtLimit is stricter, as the document may be sound and merely too large.
func (x *search) guessAtLimit(stop int) int {
	if x.byName == 0 || !x.repeats && !isLineEnd(x.text[x.byName-1]) {
		return stop
	}
	return x.guess(stop)
}

// documentOnEachLine reports whether the first line holds more than a start tag, and
// each further line up to stop holds whole elements or the start of a new document.
func (x *search) documentOnEachLine(stop int) bool {
	if x.text[x.rootEnd-1] == '>' && len(bytes.TrimSpace(x.text[x.rootEnd:x.byLayout])) == 0 {
		return false
	}
	for i := x.byLayout; i < stop && i != x.byName; i = x.span(i, space) {
		if x.at(i) != '<' || !x.atStartTag(i) {
			return false
		}
		end, ok := x.pastElement(i)
		if !ok || bytes.IndexByte(x.text[i:end], '\n') >= 0 {
			return false
		}
		i = end
	}
	return true
}

// firstOf returns the lesser of two offsets, of which 0 stands for none.
func firstOf(a, b int) int {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// layoutAt reports whether i is first on its line, with no indentation or with some.
func (s *splitter) layoutAt(i int) (atMargin, indented bool) {
	before := bytes.TrimRight(s.text[:i], " \t")
	first := len(before) > 0 && isLineEnd(before[len(before)-1])
	return first && len(before) == i, first && len(before) < i
}

// sureStart reports whether the '<' at i can only belong to a new document, and where that starts.
func (s *splitter) sureStart(i int) (start int, ok bool) {
	if s.form() == plain && s.at(i+1) == 0 {
		for _, before := range [...]string{"\xFF\xFE", "\xFE\xFF\x00", "\x00\x00\xFE\xFF\x00\x00\x00"} {
			if i > len(before) && bytes.HasSuffix(s.text[:i], []byte(before)) {
				return i - len(before), true
			}
		}
	}
	return i, s.atStamp(i) || s.atDeclaration(i)
}

// pastSectionIfClosed passes a comment, instruction or CDATA section at i, or else only the '<'.
func (s *splitter) pastSectionIfClosed(i int) int {
	kind := s.sectionAt(i)
	if kind < 0 || s.offsetOf(i) < s.history.unclosedTo[kind] {
		return i + 1
	}
	end, ok := s.pastSection(i, kind)
	if !ok {
		s.history.unclosedTo[kind] = s.offsetOf(end)
		return i + 1
	}
	return end
}

// pastJunk returns the end of something that is no document, which goes wrong at p.end.
// Tags inside a broken prolog, JSON or binary data are not taken for documents.
func (s *splitter) pastJunk(p prolog) (end int, dropped bool) {
	i, first := p.end, s.at(p.end)
	if _, sure := s.sureStart(i); sure && i > p.mark {
		return i, false
	}
	inProlog := p.binding() || first == '<' && s.at(i+1) != '/'
	prose := !inProlog && first != '{' && first != '[' && first != '"'
	for i = min(i+1, len(s.text)); ; i++ {
		from := i
		var found bool
		if i, found = s.index(i, '<'); !found && !s.full() {
			return i, dropped
		}
		prose = prose && bytes.IndexByte(s.text[from:i], 0) < 0
		if s.offsetOf(i)-s.offset > int64(s.reach/2) {
			s.skipText(i - 1)
			i, dropped = 0, true
			continue
		}
		if start, ok := s.sureStart(i); ok {
			return start, dropped
		}
		if !s.atStartTag(i) {
			continue
		}
		atMargin, _ := s.layoutAt(i)
		switch {
		case inProlog && (p.binding() || p.end == i-1 || s.text[p.end+1] == '!' || s.text[p.end+1] == '?'):
			end, far := s.pastRoot(i, p.binding())
			return end, dropped || far
		case prose || atMargin:
			return i, dropped
		}
	}
}
