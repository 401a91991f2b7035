package core

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/testkit/composites"
	"github.com/exmlql/exmlqld/internal/testkit/proptest"
)

// pieces runs a subscription that is cut and joined at random.
type pieces struct {
	*testing.T
	rest   *Piece
	parts  []*Piece
	config Config
	cuts   int
}

func (x *pieces) must(p *Piece, err error) *Piece {
	if err != nil {
		x.Fatal(err)
	}
	return p
}

func (x *pieces) meddle(random *rand.Rand, now time.Time) {
	all := append([]*Piece{x.rest}, x.parts...)
	switch i := random.IntN(len(all)); random.IntN(12) {
	case 0, 1:
		if candidates := x.rest.Parts(); len(candidates) > 0 {
			x.parts = append(x.parts, x.must(x.rest.Cut(candidates[random.IntN(len(candidates))].Path, x.config)))
			x.cuts++
		}
	case 2:
		if i > 0 && random.IntN(3) == 0 {
			x.join(i-1, now)
		}
	case 3:
		snapshot, cut := all[i].Save()
		all[i] = x.must(RestorePiece("q", snapshot, cut, x.config))
		x.rest, x.parts = all[0], all[1:]
	case 4:
		if p := all[i]; p.engine.piece != nil { // as if it had run out of room
			p.prune()
			p.renumberInto(p.ledger.merged(nil, firstApart, 0))
		}
	}
}

func (x *pieces) join(i int, now time.Time) {
	x.rest.Advance(now)
	x.parts[i].Advance(now)
	x.must(nil, x.rest.Join(x.parts[i]))
	x.parts = slices.Delete(x.parts, i, i+1)
}

// take gives each piece only the documents that have an element for it, or a feed.
func (x *pieces) take(d Document, place Place) {
	wants := func(p *Piece) bool {
		for number, b := range p.subscription().Plan.Blocks {
			if p.Reads(number) && bytes.Contains(d.XML, []byte("<"+b.Pattern.Path.Name.Local+" ")) {
				return true
			}
		}
		return false
	}
	var feeds []Feed
	for _, p := range x.parts {
		if wants(p) {
			if feed := p.Take(d, place, nil); feed != nil {
				feeds = append(feeds, Feed{p.path, feed})
			}
		}
	}
	if len(feeds) > 0 || wants(x.rest) {
		x.rest.Take(d, place, feeds)
	}
}

func recording(lines *[]string, limits Limits) Config {
	return Config{Limits: limits, OnResult: func(r Result) {
		*lines = append(*lines, fmt.Sprintln(r.Subject, r.Start, r.Finish, r.MemberCount, string(r.XML)))
	}}
}

func TestPiecesEqualTheWhole(t *testing.T) {
	t.Parallel()
	var results, cuts int
	for seed := range uint64(*pieceSeeds) {
		random, now := rand.New(rand.NewPCG(seed, 7)), time.Unix(1_800_000_000, 0)
		text := composites.Random(random, 100*time.Millisecond)
		var got, want []string
		limits := Limits{Rows: []int{0, 0, 0, 3}[seed%4]}
		x := &pieces{T: t, config: recording(&got, limits)}
		whole := x.must(NewPiece(recording(&want, limits), "q", text, now, nil))
		x.rest = x.must(NewPiece(x.config, "q", text, now, nil))
		for sequence := range uint64(150) {
			x.meddle(random, now)
			now = now.Add(time.Duration(random.IntN(3)) * 10 * time.Millisecond)
			d := Document{Subject: "xml.in", Finish: now, XML: []byte(composites.Document(random, composites.Elements))}
			place := Place{now.UnixNano(), fmt.Sprint("s", 1000+sequence), sequence}
			whole.Take(d, place, nil)
			x.take(d, place)
		}
		for len(x.parts) > 0 {
			x.join(0, now)
		}
		whole.Advance(now.Add(time.Hour))
		x.rest.Advance(now.Add(time.Hour))
		joined, _ := x.rest.engine.Status("q")
		if central, _ := whole.engine.Status("q"); !slices.Equal(got, want) || !slices.Equal(joined.Blocks, central.Blocks) || joined.Stored != central.Stored {
			t.Fatalf("seed %d: in pieces\n%s\ngives %+v\n%v\nand whole %+v\n%v", seed, text, joined, got, central, want)
		}
		results, cuts = results+len(got), cuts+x.cuts
	}
	if t.Logf("%d results, %d cuts", results, cuts); results < *pieceSeeds || cuts < *pieceSeeds {
		t.Error("too little happened to tell")
	}
}

var pieceSeeds = flag.Int("piece-seeds", proptest.Share(30), "how many random composites TestPiecesEqualTheWhole runs")

func TestAnEvictionInAPartPutsTheRestInDoubt(t *testing.T) {
	const text = `WHERE <a k=$k/> #A, <b k=$k/> #B, <c k=$k/> #C, <d k=$k/> #D, #A ; NOT (#B ; #C) ; #D WITHIN 1h CONSTRUCT <r k=$k/>`
	var got []string
	now := time.Unix(1_800_000_000, 0)
	x := &pieces{T: t, config: recording(&got, Limits{Stored: 2})}
	x.rest = x.must(NewPiece(x.config, "q", text, now, nil))
	x.parts = []*Piece{x.must(x.rest.Cut(x.rest.Parts()[0].Path, x.config))}
	for i, element := range []string{`a k="1"`, `b k="1"`, `b k="2"`, `b k="3"`, `c k="1"`, `d k="1"`} {
		now = now.Add(time.Second)
		x.take(Document{Finish: now, XML: []byte("<" + element + "/>")}, Place{now.UnixNano(), "s", uint64(i)})
	}
	if len(got) > 0 {
		t.Errorf("it gives a false result: %v", got)
	}
}

// The history of a guard is its user's own, even if the guard's operand is shared.
func TestInspectingKeepsTheHistoryOfASharedGuard(t *testing.T) {
	const text = `WHERE <a/> #A, <b/> #B, <c/> #C, <d n="%d"/> #D, #A ; (#B ; #C)+ ; #D WITHIN 1h CONSTRUCT <r/>`
	var got []string
	e := New(recording(&got, Limits{}))
	for n := range 2 {
		if err := e.Subscribe(fmt.Sprint("q", n), fmt.Sprintf(text, n)); err != nil {
			t.Fatal(err)
		}
	}
	for i, xml := range []string{"<a/>", "<b/>", "<c/>", `<d n="1"/>`} {
		e.Inspect("q1", func(State) {})
		e.Publish(Document{Finish: time.Unix(int64(1+i), 0), XML: []byte(xml)})
	}
	if len(got) != 1 {
		t.Errorf("the results are %v", got)
	}
}

// Each subscription has a block before or after a random composite, which is the part that they can share.
func TestSharedPartsEqualTheWholes(t *testing.T) {
	t.Parallel()
	shared := 0
	for seed := range uint64(*pieceSeeds) {
		random, now := rand.New(rand.NewPCG(seed, 8)), time.Unix(1_800_000_000, 0)
		blocks, composite := composites.Part(random, 50*time.Millisecond)
		texts := []string{
			fmt.Sprintf("WHERE <e><v>$x</><v>$y</></> #E, %s, #E ; %s WITHIN 1s MERGE", blocks, composite),
			fmt.Sprintf("WHERE %s, <f/> #F, %s AND #F WITHIN 1s MERGE", strings.ReplaceAll(blocks, "$v", "$w"), strings.ReplaceAll(composite, "$v", "$w")),
		}
		var got, want [2][]string
		var wholes, rests, parts []*Piece
		x, limits := &pieces{T: t}, Limits{Rows: []int{0, 8}[seed%2]}
		for i, text := range texts {
			wholes = append(wholes, x.must(NewPiece(recording(&want[i], limits), "q", text, now, nil)))
			rests = append(rests, x.must(NewPiece(recording(&got[i], limits), "q", text, now, nil)))
			if part, err := rests[i].Cut([]string{"/1", "/0"}[i], recording(&got[i], limits)); err == nil {
				parts = append(parts, part)
			}
		}
		for sequence := uint64(0); sequence < 150 && len(parts) == 2; sequence++ {
			now = now.Add(time.Duration(random.IntN(3)) * 10 * time.Millisecond)
			d, place := Document{Finish: now, XML: []byte(composites.Document(random, composites.Elements))}, Place{now.UnixNano(), "s", sequence}
			for i, data := range TakeParts(parts, d, place) {
				var feeds []Feed
				if data != nil {
					feeds = []Feed{{parts[i].path, data}}
				}
				wholes[i].Take(d, place, nil)
				rests[i].Take(d, place, feeds)
			}
			switch i := random.IntN(2); {
			case random.IntN(20) == 0:
				parts[i].Unshare()
			case random.IntN(20) == 0:
				parts[i].Save()
			case parts[0].SharesWith(parts[1]) || parts[i].Share(parts[1-i]):
				shared++
			}
		}
		for i := range texts {
			if !slices.Equal(got[i], want[i]) {
				t.Fatalf("seed %d: with a shared part\n%s\ngives\n%v\nand whole\n%v", seed, texts[i], got[i], want[i])
			}
		}
	}
	if t.Logf("%d documents were taken as one", shared); shared < 10**pieceSeeds {
		t.Error("too little happened to tell")
	}
}

func TestASharedPartReportsBadValuesToEachUser(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	var causes []string
	var parts []*Piece
	x, config := &pieces{T: t}, Config{OnAside: func(a Aside) { causes = append(causes, a.Cause) }}
	for _, name := range []string{"$x", "$other"} {
		text := fmt.Sprintf(`WHERE <a v=%s/> #A, <b v=$y/> #B, <c/> #C, %[1]s + $y > 1, (#A ; #B WITHIN 1h) AND #C WITHIN 1h MERGE`, name)
		parts = append(parts, x.must(x.must(NewPiece(config, "q", text, now, nil)).Cut("/0", config)))
	}
	isShared := parts[0].Share(parts[1])
	TakeParts(parts, Document{Finish: now, XML: []byte(`<r><a v="bad"/><b v="1"/></r>`)}, Place{now.UnixNano(), "s", 1})
	if !isShared || len(causes) != 2 || !strings.Contains(causes[0], "in $x") || !strings.Contains(causes[1], "in $other") {
		t.Errorf("shared: %v, with the asides %q", isShared, causes)
	}
}
