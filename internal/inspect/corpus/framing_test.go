package corpus

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestZerosBetweenDocuments(t *testing.T) {
	for _, gap := range []string{"\x00", "\x00\x00", "\x00\x00\x00", "\x00\n", "\r\n\x00", "\x00\n\x00", "<!--c-->\x00", strings.Repeat("\x00", 5000)} {
		for _, document := range sound {
			if gap[0] == 0 && strings.Trim(gap, "\x00") == "" || !strings.Contains(document, "\x00") {
				checkSplit(t, gap+document+gap+document+gap, Options{}, document, document)
			}
		}
	}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		document := encode(unicode.UTF16(order, unicode.IgnoreBOM), "<日>本</日>")
		for _, gap := range []string{"\x00", "\x00\x00"} {
			checkSplit(t, document+gap+document+gap, Options{}, document, document)
		}
	}
	checkSplit(t, "<a>1</a>\x00<a><b>cut\x00<a>3</a>\x00", Options{}, "<a>1</a>", "<a><b>cut\x00", "<a>3</a>")
}

func TestSyslog(t *testing.T) {
	const first, second = "<Event><a>1</a></Event>", "<?xml version='1.0'?>\n<Event>\n<a/>\n</Event>"
	for _, prefix := range []string{
		"<30>", "<30>Mar  4 09:00:00 box agent[7]: ", "Mar 14 09:00:00 box sysmon: ", "2026-03-04T09:00:00.1+01:00 box agent: ",
		"<165>1 2026-03-04T09:00:00Z box app - ID47 [x@1 a=\"<b/>\\\"]\"] \uFEFF", "87 <34>1 - box app - - - ",
	} {
		others := prefix + "<info>  link is up\n" + prefix + "from=<ann@example.org>, to=<root>\r\n"
		text := prefix + first + "\n" + others + prefix + second + "\n" + others
		checkSplit(t, text, Options{Framing: Syslog}, first, second)
		checkSplit(t, text, Options{}, "! f:1:1: this is a syslog prefix, not XML; read such input with --framing syslog", first, second)
		checkSplit(t, others+prefix+"<info>two\r\nlines</info>\n"+others, Options{Framing: Syslog}, "<info>two\r\nlines</info>")
		checkSplit(t, prefix+"<Event><a>cut\n"+prefix+"<other/>", Options{Framing: Syslog}, "<Event><a>cut", "<other/>")
	}
	checkSplit(t, "20 <30>box: <a/>20 <30>box: <b/>", Options{Framing: Syslog}, "<a/>", "<b/>")
	checkSplit(t, "<30>box: <all><r/><r/></all>\n<30>box: <all><r/></all>", Options{Framing: Syslog, Each: "r"}, "<r/>", "<r/>", "<r/>")
}

// chunked frames a message in chunks of a size.
func chunked(message string, size int) (framed string) {
	for ; message != ""; message = message[min(size, len(message)):] {
		chunk := message[:min(size, len(message))]
		framed += fmt.Sprintf("\n#%d\n%s", len(chunk), chunk)
	}
	return framed + "\n##\n"
}

func TestNetconf(t *testing.T) {
	const hello, reply = "<hello/>", "<?xml version='1.0'?><reply>\n##\n#12\né</reply>"
	netconf := Options{Framing: Netconf}
	checkSplit(t, hello+"]]>]]>"+reply+"\n<!--c-->\n]]>]]>\n", netconf, hello, reply)
	checkSplit(t, "<a><b>cut]]>]]><c/>]]>]]>", netconf, "<a><b>cut", "<c/>")
	checkSplit(t, hello+"]]>]]>"+hello+"]]>]]>", Options{}, hello, "! f:1:9: this is a mark of NETCONF, not XML; read such input with --framing netconf", hello)
	for size := 1; size <= len(reply); size++ {
		messages := chunked(reply, size) + chunked(hello, size)
		checkSplit(t, hello+"]]>]]>"+messages, netconf, hello, reply, hello)
		checkSplit(t, messages, Options{}, "! f:2:1: this is a mark of NETCONF", reply, hello)
	}
	checkSplit(t, chunked("<a><b>cut", 4)+chunked("<c/>", 3), netconf, "<a><b>cut", "<c/>")
	checkSplit(t, chunked("<all><r>1</r><r>2</r></all>", 5), Options{Framing: Netconf, Each: "r"}, "<r>1</r>", "<r>2</r>")
	saved := strings.ReplaceAll(chunked("<a>\n<b/>\n</a>", 7)+chunked("<c/>", 9), "\n", "\r\n")
	checkSplit(t, saved, netconf, "<a>\r\n<b/>\r\n</a>", "<c/>")
}

func TestChunksKeepTheNumbersOfLines(t *testing.T) {
	r := NewReader([]Source{Bytes("f", []byte(chunked("<a></a>", 3)+chunked("<b/>", 9)))}, Options{Framing: Netconf})
	for _, want := range []string{"f:3:1", "f:11:1"} {
		if d, err := r.Next(); err != nil || d.Place.String() != want {
			t.Errorf("got %v and %v, want %s", d.Place, err, want)
		}
	}
}

func TestAFramedDocumentInAPipeComesWithoutWaitingForMore(t *testing.T) {
	for text, framing := range map[string]Framing{"<30>box: <a>1</a>": Syslog, "\n#4\n<a>1\n#4\n</a>": Netconf} {
		waited := &watchedFailure{}
		r := NewReader([]Source{Stream("f", io.MultiReader(strings.NewReader(text), waited))}, Options{Framing: framing})
		if d, err := r.Next(); err != nil || string(d.XML) != "<a>1</a>" || waited.wasRead {
			t.Errorf("%q: got %q and %v, waited: %v", text, d.XML, err, waited.wasRead)
		}
	}
}

type watchedFailure struct{ wasRead bool }

func (w *watchedFailure) Read([]byte) (int, error) {
	w.wasRead = true
	return 0, errors.New("waited")
}
