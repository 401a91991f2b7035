package workload

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
)

// A Replay is the files for one run of the replay command. Each document stands on a line.
type Replay struct {
	Rules, Table, Corpus []byte
	Documents, Results   int
}

func repeated(count int, line func(i int) string) []byte {
	var text bytes.Buffer
	for i := range count {
		text.WriteString(line(i) + "\n")
	}
	return text.Bytes()
}

// about fills a text's holes with what tells a party from the others.
func about(party int, text string) string {
	return strings.NewReplacer(
		"{n}", fmt.Sprint(party), "{next}", fmt.Sprint(party+1), "{code}", fmt.Sprintf("%06d", party),
		"{net}", fmt.Sprintf("%d.%d.%d", 10+party>>16, party>>8&255, party&255),
	).Replace(text)
}

func rules(count int, query string) []byte {
	return repeated(count, func(i int) string { return about(i, "SUBSCRIPTION r{n} "+query) })
}

// shipment has 20 elements and about 590 bytes.
func shipment(r *rand.Rand, root string, id, party int) string {
	parcel := func() string {
		return fmt.Sprintf(`<parcel code="P%d"><contents>%s</contents><pieces>%d</pieces><value>%d.95</value></parcel>`,
			r.IntN(1e6), pick(r, []string{"Books", "Nuts &amp; bolts", "Café filters"}), 1+r.IntN(9), r.IntN(300))
	}
	return fmt.Sprintf(`<%[1]s xmlns="urn:example:freight" host="%[2]d.%[3]d.%[4]d.%[5]d" zone="%[6]d.25"><id>S%08[7]d</id>`+
		`<sent>2026-03-01T10:15:%02[8]dZ</sent><sender kind="firm"><id>K%[6]d</id><name>%[9]s</name><place><city>%[10]s</city><dock>4</dock></place></sender>`+
		`<parcels>%[11]s%[12]s</parcels><fee unit="EUR">%[13]d.50</fee><remark>Ring twice, and quote acct/%06[6]d/%[7]d at the gate.</remark></%[1]s>`,
		root, 10+party>>16, party>>8&255, party&255, id%250, party, id, r.IntN(60), pick(r, names), pick(r, cities), parcel(), parcel(), r.IntN(900))
}

func shipments(seed uint64, parties, documents int) Replay {
	r := rand.New(rand.NewPCG(seed, 0))
	corpus := repeated(documents, func(i int) string { return shipment(r, "shipment", i, r.IntN(parties)) })
	return Replay{Corpus: corpus, Documents: documents, Results: documents}
}

// Differing has a rule for each party, made from one query. Each shipment matches that of its sender.
func Differing(seed uint64, query string, parties, documents int) Replay {
	w := shipments(seed, parties, documents)
	w.Rules = rules(parties, query)
	return w
}

// Lookups has one rule, which finds each shipment's sender in the table t.
func Lookups(seed uint64, query string, parties, documents int) Replay {
	w := shipments(seed, parties, documents)
	entries := repeated(parties, func(i int) string {
		return about(i, `<party net="{net}.0/24" prefix="{net}." from="{n}" to="{next}"/>`)
	})
	w.Rules, w.Table = rules(1, query), fmt.Appendf(nil, "<all>%s</all>", entries)
	return w
}

// Deliveries has a keyed sequence for each party. A receipt comes 1,000 shipments after its own.
func Deliveries(seed uint64, parties, documents int) Replay {
	const lag = 1000
	r, senders := rand.New(rand.NewPCG(seed, 0)), make([]int, documents/2)
	var corpus []byte
	for i := range len(senders) + lag {
		if i < len(senders) {
			senders[i] = r.IntN(parties)
			corpus = append(corpus, shipment(r, "shipment", i, senders[i])+"\n"...)
		}
		if i >= lag {
			corpus = append(corpus, shipment(r, "receipt", i-lag, senders[i-lag])+"\n"...)
		}
	}
	const query = `WHERE <shipment><id>$i</><sender><id>K{n}</></><fee>$f</></> #S, <receipt><id>$i</><sender><id>K{n}</></></> #R,` +
		` #S ; #R WITHIN 1h CONSTRUCT <hit id=$i fee=$f/>`
	return Replay{Rules: rules(parties, query), Corpus: corpus, Documents: 2 * len(senders), Results: len(senders)}
}

// Steady is one document again and again, after a first one that may leave something stored. The table has an Entry for each number.
type Steady struct {
	Query, Entry, First, Each string
	// Rules and Entries are counts, and so are the results of the first document and of each other.
	Rules, Entries, FirstResults, Results int
}

// Replay returns its files.
func (s Steady) Replay(documents int) Replay {
	w := Replay{Rules: rules(max(s.Rules, 1), s.Query), Documents: documents, Results: s.FirstResults + (documents-1)*s.Results}
	w.Corpus = []byte("<first>" + s.First + "</first>\n" + strings.Repeat(s.Each+"\n", documents-1))
	if s.Entry != "" {
		w.Table = fmt.Appendf(nil, "<all>%s</all>", repeated(s.Entries, func(i int) string { return about(i, s.Entry) }))
	}
	return w
}

// Statements have credits and debits, which one rule sums side by side.
func Statements(entries, documents int) Replay {
	const pair = "<entry><side>credit</side><amount>12.50</amount></entry><entry><side>debit</side><amount>3.25</amount></entry>"
	const query = `WHERE <statement><id>$i</><entry><side>credit</><amount>$c</></>?<entry><side>debit</><amount>$d</></>?</>` +
		` CONSTRUCT <hit id=$i net={sum($c) - sum($d)}/>`
	corpus := repeated(documents, func(i int) string {
		return fmt.Sprintf("<statement><id>%d</id>%s</statement>", i, strings.Repeat(pair, entries/2))
	})
	return Replay{Rules: rules(1, query), Corpus: corpus, Documents: documents, Results: documents}
}

// Detections are in the style of Sigma: lists of globs and regular expressions over the optional
// fields of a process event, with exceptions. One event in a hundred is what some rule looks for.
func Detections(seed uint64, count, documents int) Replay {
	r := rand.New(rand.NewPCG(seed, 0))
	programs := []string{"cmd", "ping", "svchost", "reg", "net", "explorer", "msiexec", "notepad", "sc", "tasklist"}
	word := func() string { return fmt.Sprintf("%c%x", 'g'+r.IntN(20), 1<<16+r.IntN(1<<(16+r.IntN(24)))) }
	globs := func(form string) string {
		return strings.TrimSuffix(string(repeated(1+r.IntN(8), func(int) string { return fmt.Sprintf(`, "`+form+`"`, word()) })), "\n")
	}
	w := Replay{Documents: documents}
	w.Rules = repeated(count, func(i int) string {
		test := about(i, pick(r, []string{`like($line, "*-task{code} *"` + globs("*%s*") + `)`, `matches($line, "(?i)[-/]task{code}\s+\w+")`}))
		return fmt.Sprintf(`SUBSCRIPTION r%d WHERE <Event><System><EventID>$id</></><EventData><Data Name="Image">$image</>?`+
			`<Data Name="CommandLine">$line</><Data Name="ParentImage">$parent</>?</></>, $id IN ("1"), `+
			`(like($image, "*\%s.exe"%s) OR like($parent%s)), %s, NOT like($parent%s) CONSTRUCT <hit/>`,
			i, programs[i%len(programs)], globs(`*\%s.exe`), globs(`*\%s.exe`), test, globs(`C:\Program Files\%s\*`))
	})
	w.Corpus = repeated(documents, func(i int) string {
		rule, option := r.IntN(count), "-n 6"
		if i%100 == 0 {
			option, w.Results = about(rule, "-task{code} now"), w.Results+1
		}
		var others string
		for field := range 12 {
			others += fmt.Sprintf(`<Data Name="Field%d">{%016x-%016x}</Data>`, field, r.Uint64(), r.Uint64())
		}
		return fmt.Sprintf(`<Event xmlns="urn:example:events"><System><EventID>1</EventID><Level>4</Level><Computer>host%d</Computer></System>`+
			`<EventData>%s<Data Name="Image">C:\Windows\System32\%s.exe</Data><Data Name="CommandLine">%[3]s %s C:\Users\Public\job_%d.txt</Data>`+
			`<Data Name="ParentImage">C:\Windows\System32\cmd.exe</Data></EventData></Event>`,
			r.IntN(500), others, programs[rule%len(programs)], option, r.IntN(1e9))
	})
	return w
}
