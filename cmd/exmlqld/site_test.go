package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	crand "crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// patient is a timeout that a busy machine does not run into.
const patient = "--site-timeout=30s"

// TestSites runs all at once, whatever -parallel says, as they mostly wait.
func TestSites(t *testing.T) {
	if testing.Short() {
		t.Skip("sites are processes")
	}
	t.Parallel()
	var running sync.WaitGroup
	for name, test := range map[string]func(*testing.T){
		"Figure1": sitesFigure1, "ThroughFaults": sitesThroughFaults, "AfterLongCut": sitesAfterLongCut,
		"LogInOverTLS": sitesLogInOverTLS, "Commands": sitesCommands, "Example": sitesExample, "OnThinLink": sitesOnThinLink,
	} {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

// TestSitesUnderLoad runs alone, as a site that gets no processor for long counts as cut off.
func TestSitesUnderLoad(t *testing.T) {
	if testing.Short() || !isLongForm() {
		t.Skip("it takes the whole machine")
	}
	t.Run("SaveTraffic", sitesSaveTraffic)
	t.Run("InABurst", sitesInABurst)
}

// sitesFigure1 follows the example of the paper on self-organizing placement.
func sitesFigure1(t *testing.T) {
	top := startSite(t, "top", nil, patient)
	middle := startSite(t, "middle", top, patient)
	left, right := startSite(t, "left", middle, patient), startSite(t, "right", middle, patient)
	middle.await("all have joined", nil, hasLinks(3))
	room := 0
	load := func() {
		// Few rooms are both warm and moist, and the two sides send about as much.
		reading := func(format string, rooms int) func(int) string {
			return func(i int) string { room++; return fmt.Sprintf(format, room%rooms+i%2*rooms*1000, 5+i*10) }
		}
		left.publish(10, reading(`<temp room="%d" value="%d"/>`, 997))
		left.publish(10, reading(`<humid room="l%d" value="%d"/>`, 991))
		right.publish(50, reading(`<humid room="%d" value="%d"/>`, 9973))
		left.publish(35, reading(`<humid room="l%d" value="%d"/>`, 991))
	}
	load()
	top.subscribe("climate", `WHERE <temp room=$r value=$t/> #T, <humid room=$r value=$h/> #H, $t > 25, $h > 80,
		#T AND #H WITHIN 300ms RECENT CONSTRUCT <alert room=$r/>`)
	const warm, moist = "<temp>, @room, @value > 25", "<humid>, @room, @value > 80"
	left.await("the filters reach the left", nil, filtersHere(moist, warm))
	right.await("the right has only the filter for its documents", nil, filtersHere(moist))
	top.await("the join moves to the middle", load, runsAt("climate", "middle"))

	top.subscribe("mild", `WHERE <temp value=$t/>, $t > 10`)
	left.await("the wider filter takes the place of the narrow one", nil, filtersHere(moist, "<temp>, @value > 10"))
	load()
	left.publish(1, func(int) string { return `<temp room="garden" value="30"/>` })
	right.publish(1, func(int) string { return `<r><temp room="garden" value="9"/><humid room="garden" value="90"/></r>` })
	top.checkAgainstCentral(top, middle, left, right)

	steps := slices.Concat(top.status().Steps, middle.status().Steps)
	slices.SortStableFunc(steps, func(a, b client.SiteStep) int { return a.Time.Compare(b.Time) })
	want := []string{"decomposition climate top", "replication " + moist, "migration climate middle", "recombination " + warm + " middle"}
	for _, step := range steps {
		if len(want) > 0 && strings.HasPrefix(step.Step+" "+step.What+" "+step.Site, want[0]) {
			want = want[1:]
		}
	}
	if len(want) > 0 {
		t.Errorf("no %s in its turn among %v", want[0], steps)
	}
	plan, err := briefCommand(t, "plan", "--server", middle.conn.ConnectedUrl()).Output()
	for _, line := range []string{"link to left (downstream): up", "climate of top runs at middle", "toward left: selectivity "} {
		if !strings.Contains(string(plan), line) {
			t.Errorf("plan does not say %q: %v\n%s", line, err, plan)
		}
	}
}

func writeFile(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// uncompressed lets a cable read and count what a link carries.
func uncompressed(t *testing.T) string {
	return "--link-config=" + writeFile(t, "link.conf", "leafnodes { compression: off }")
}

func sitesThroughFaults(t *testing.T) {
	centre := startSite(t, "centre", nil, patient, uncompressed(t))
	east, west := startSite(t, "east", centre, patient), startSite(t, "west", centre, patient)
	centre.await("all have joined", nil, hasLinks(2))
	centre.subscribe("unpaid", `WHERE <order id=$i/> #O, <pay id=$i/> #P, #O ; NOT #P WITHIN 700ms CONSTRUCT <unpaid id=$i/>`)
	west.subscribe("large", `WHERE <order id=$i total=$t/> #O, <pay id=$i/> #P, $t > 97, #O ; #P WITHIN 1h MERGE SET t["k"] = <x/>`)
	orders := 0
	load := func(site *siteProcess, n int) func() {
		return func() {
			site.publish(n, func(i int) string {
				if orders += 1 - i%2; i%2 == 0 {
					return fmt.Sprintf(`<order id="%d" total="%d">%200s</order>`, orders, orders%100, "")
				}
				return fmt.Sprintf(`<pay id="%d"/>`, orders-3-orders%50/49)
			})
		}
	}
	// The taker dies when it has been offered the detector, and the giver when it has sent the state.
	offered := east.cable.cutAfter(`{"offer"`)
	centre.await("the detector is offered", load(east, 20), func(client.Site) bool { return offered() })
	east.killAndStart()
	east.cable.cut(false)
	sent := east.cable.cutAfter(`{"start"`)
	centre.await("its state is sent", load(east, 20), func(client.Site) bool { return sent() })
	centre.killAndStart()
	load(east, 100)()
	load(west, 20)()
	east.cable.cut(false)
	east.await("the detector runs in the east", load(east, 20), runsAt("unpaid", "east"))
	east.killAndStart()
	centre.await("it comes home", load(centre, 200), runsAt("unpaid", "centre"))
	load(east, 20)()
	if centre.checkAgainstCentral(centre, east, west) == 0 || west.checkAgainstCentral(centre, east, west) == 0 {
		t.Error("there were no results to compare")
	}
	for _, site := range []*siteProcess{centre, east, west} {
		if status := site.end(t, syscall.SIGTERM); status != 0 {
			t.Errorf("%s ended with %d", site.name, status)
		}
	}
}

func sitesAfterLongCut(t *testing.T) {
	const pairs = `WHERE <a n=$n/> #A, <b n=$n/> #B, #A ; #B WITHIN 1h CONSTRUCT <pair n=$n/>`
	centre := startSite(t, "centre", nil, "--site-timeout=1s", "--site-friction=fixed")
	branch := startSite(t, "branch", centre, "--site-timeout=1s", "--site-friction=fixed")
	centre.await("the branch has joined", nil, hasLinks(1))
	centre.subscribe("pairs", pairs)
	centre.subscribe("each", `WHERE <a/>`)
	branch.subscribe("local", pairs)
	sent := 0
	pair := func(int) string { sent++; return fmt.Sprintf(`<r><a n="%d"/><b n="%[1]d"/></r>`, sent) }
	branch.publish(50, pair)
	awaitMerged(centre, branch)

	branch.cable.cut(true)
	branch.publish(50, pair)
	servertest.Eventually(t, "the branch detects by itself", func() bool { return len(branch.out()) == sent })
	centre.publish(1, pair)
	// On a busy machine the branch may have timed out before, which makes asides of some of its first pairs.
	var results []wire.Message
	servertest.Eventually(t, "the centre goes on", func() bool {
		results = slices.DeleteFunc(centre.out(), func(m wire.Message) bool { return strings.HasPrefix(m.Subject, wire.AsidePrefix) })
		return len(results) > 0 && strings.Contains(string(results[len(results)-1].Data), `"101"`)
	})
	if header := results[len(results)-1].Header; header.Get(wire.Incomplete) != "branch" {
		t.Errorf("a result decided without the branch has the headers %v", header)
	}
	for format, mark := range map[string]string{"corpus": `header-Exmlql-Incomplete="branch"`, "jsonl": `"incomplete":["branch"]`} {
		watch := briefCommand(t, "watch", "--server", centre.conn.ConnectedUrl(), "--from=start", fmt.Sprint("--count=", len(results)), "--format", format)
		if printed, err := watch.Output(); !strings.Contains(string(printed), mark) {
			t.Errorf("watch does not print %s: %v", mark, err)
		}
	}
	branch.killAndStart()
	branch.cable.cut(false)
	branch.publish(50, pair)
	awaitMerged(centre, branch)

	fates, late := map[string]int{}, 0
	for _, m := range centre.out() {
		n := strings.Split(string(m.Data), `"`)[1]
		if fates[m.Header.Get(wire.Subscription)+n]++; m.Subject == wire.AsidePrefix+"late" {
			late++
		}
	}
	for n := 1; n <= sent; n++ {
		if fates[fmt.Sprint("pairs", n)] != 1 || fates[fmt.Sprint("each", n)] != 1 {
			t.Fatalf("document %d should be used or set aside once by each subscription: %v", n, fates)
		}
	}
	if late < 50 || !slices.ContainsFunc(centre.log(), func(e journal.Entry) bool { return e.Kind == journal.SiteTimeout && e.Name == "branch" }) {
		t.Errorf("%d documents were late, and the log should hold the timeout", late)
	}
}

func sitesSaveTraffic(t *testing.T) {
	centre := startSite(t, "centre", nil, patient, uncompressed(t))
	branch := startSite(t, "branch", centre, patient)
	centre.await("the branch has joined", nil, hasLinks(1))
	random := rand.New(rand.NewPCG(1, 2))
	reading := func(i int) string {
		return fmt.Sprintf(`<reading level="%d"><samples>%0400d</samples></reading>`, i%100, random.Uint64())
	}
	branch.publish(1, reading)
	measure := func(query string) int64 {
		centre.subscribe("q", query)
		awaitMerged(branch, centre)
		before := branch.cable.bytes.Load()
		branch.publish(10_000, reading)
		awaitMerged(branch, centre)
		return branch.cable.bytes.Load() - before
	}
	few, all := measure(`WHERE <reading level=$l/>, $l >= 99`), measure(`WHERE <reading/> CONSTRUCT <r/>`)
	t.Logf("%d bytes crossed for 1%% of the documents, and %d for all: %.1f%%", few, all, 100*float64(few)/float64(all))
	if few*20 > all || centre.checkAgainstCentral(centre, branch) != 10_100 {
		t.Fail()
	}
}

// sitesOnThinLink sends a backlog, and a document that takes seconds by itself. Neither may be sent again and again.
func sitesOnThinLink(t *testing.T) {
	centre := startSite(t, "centre", nil, "--site-timeout=2s", uncompressed(t))
	branch := startSite(t, "branch", centre, "--site-timeout=2s")
	centre.await("the branch has joined", nil, hasLinks(1))
	centre.subscribe("each", `WHERE <a/> CONSTRUCT <r/>`)
	branch.cable.perByte.Store(int64(time.Second / 64_000))
	before := branch.cable.bytes.Load()
	branch.publish(1, func(int) string { return fmt.Sprintf("<a>%0150000d</a>", 0) })
	branch.publish(100, func(i int) string { return fmt.Sprintf("<a>%01000d</a>", i) })
	servertest.Eventually(t, "all have crossed", func() bool { return len(centre.out()) == 101 })
	if crossed := branch.cable.bytes.Load() - before; crossed > 2*250_000 {
		t.Errorf("%d bytes crossed for 250,000", crossed)
	}
}

func selfSigned(t *testing.T) (certificate, key string) {
	private, _ := ecdsa.GenerateKey(elliptic.P256(), crand.Reader)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(crand.Reader, template, template, &private.PublicKey, private)
	if err != nil {
		t.Fatal(err)
	}
	keyDER, _ := x509.MarshalPKCS8PrivateKey(private)
	return writeFile(t, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))),
		writeFile(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})))
}

func sitesLogInOverTLS(t *testing.T) {
	certificate, key := selfSigned(t)
	centre := startSite(t, "centre", nil, "--site-timeout=2s", "--link-config", writeFile(t, "centre.conf", fmt.Sprintf(
		`leafnodes { tls { cert_file: %q, key_file: %q, timeout: 20 }, authorization { timeout: 20, users: [{user: branch, password: right}] } }`, certificate, key)))
	join := func(name, password, authority string) *siteProcess {
		return startSite(t, name, nil, "--site-timeout=2s", "--link-config", writeFile(t, "branch.conf", fmt.Sprintf(
			`leafnodes { remotes: [{url: "tls://branch:%s@%s", tls { ca_file: %q, timeout: 20 } }] }`, password, centre.downstream, authority)))
	}
	otherCertificate, _ := selfSigned(t)
	refused := map[*siteProcess]string{
		join("mistyped", "rihgt", certificate):  "Authorization Violation",
		join("wary", "right", otherCertificate): "certificate signed by unknown authority",
	}
	branch := join("branch", "right", certificate)
	centre.await("the branch has joined", nil, func(s client.Site) bool { return hasLinks(1)(s) && s.Links[0].Site == "branch" })
	centre.subscribe("each", `WHERE <a/>`)
	branch.publish(1, func(int) string { return "<a/>" })
	servertest.Eventually(t, "a document has crossed", func() bool { return len(centre.out()) == 1 })
	for site, cause := range refused {
		site.await(site.name+" goes on alone", nil, func(s client.Site) bool { return slices.Equal(s.Missing, []string{"upstream"}) })
		_ = site.command.Process.Signal(syscall.SIGTERM)
		for range site.url { // until its output ends
		}
		if output := strings.Join(site.output, "\n"); !strings.Contains(output, cause) || strings.Contains(output, "rihgt") || strings.Contains(output, "right") {
			t.Errorf("the log of %s should give the cause, and no password:\n%s", site.name, output)
		}
	}
}

func sitesCommands(t *testing.T) {
	centre := startSite(t, "centre", nil, patient)
	branch := startSite(t, "branch", centre, patient)
	centre.await("the branch has joined", nil, hasLinks(1))
	// Its detector runs at every site, so the log says that it has left.
	const bySite = `WHERE <a/> #A, LET $s = header(#A, "Exmlql-Site"), #A{2} WITHIN 1h BY $s CONSTRUCT <two site=$s/>`
	centre.subscribe("q", bySite)
	branch.publish(2, func(int) string { return "<a/>" })
	centre.publish(2, func(int) string { return "<a/>" })
	centre.checkAgainstCentral(centre, branch)
	received := centre.out()[1].Header.Get(wire.Finish)
	says := func(want string, args ...string) {
		t.Helper()
		if got, _ := briefCommand(t, args...).CombinedOutput(); !strings.Contains(string(got), want) {
			t.Errorf("%v does not say %q:\n%s", args, want, got)
		}
	}
	server, query := "--server="+centre.conn.ConnectedUrl(), writeFile(t, "q.exmlql", bySite)
	says("q of centre runs at every site", "site", "show", server)
	says(`<two site="centre"/>`, "backtest", server, "--since=1h", query)
	says("only those that something running here wanted", "backtest", server, "--since=1h", query)
	says(received, "export", server, "--since=1h")
	says("its detector is away", "sub", "show", server, "q")
	branch.publish(1, func(int) string { return "<a/>" })
	awaitMerged(centre, branch)
	says("#A matched 5 times", "sub", "show", server, "q")
	says(`branch`, "sub", "pending", server, "q")
	says("warning: its detector runs at every site", "explain", server, "q")
	says("created r", "sub", "add", "--warm", server, writeFile(t, "r.exmlql", bySite))
	says(`no neighbour "other"`, "site", "forget", server, "other")
	branch.end(t, syscall.SIGTERM)
	says("", "site", "forget", server, "branch")
	centre.await("the branch is forgotten", nil, hasLinks(0))

	serve := []string{"serve", "--listen=127.0.0.1:0", "--http=off", "--data", branch.data}
	says("is that of a site; start it with --site", serve...)
	says("cannot be renamed to other", append(serve, "--site=other")...)
	says("need --site", append(serve, "--upstream", centre.downstream)...)
	says("need --site", append(serve, "--site-timeout=1s")...)
	says("want a URL such as", append(serve, "--site=branch", "--upstream=http://"+centre.downstream)...)
	says("--standby needs --upstream", append(serve, "--site=branch", "--standby", centre.downstream)...)
	says("want a host and a port", append(serve, "--site=branch", "--downstream=7422")...)
	says("a number above 0, or fixed", append(serve, "--site=branch", "--site-friction=-1")...)
}

// A site that is merely behind its publishers must not count as cut off.
func sitesInABurst(t *testing.T) {
	count := 30_000
	if os.Getenv("EXMLQLD_TEST_CLUSTER") != "" {
		count = 100_000
	}
	centre := startSite(t, "centre", nil, "--site-friction=fixed")
	branch := startSite(t, "branch", centre, "--site-friction=fixed")
	centre.await("the branch has joined", nil, hasLinks(1))
	centre.subscribe("pairs", `WHERE <a n=$n/> #A, <b n=$n/> #B, #A ; #B WITHIN 1h CONSTRUCT <pair n=$n/>`)
	branch.publish(2*count, func(i int) string { return fmt.Sprintf(`<%c n="%d"/>`, 'a'+i%2, i/2) })
	awaitMerged(centre, branch)
	out := centre.out()
	if other := slices.IndexFunc(out, func(m wire.Message) bool { return m.Subject != wire.OutPrefix+"pairs" }); other >= 0 || len(out) != count {
		t.Errorf("%d messages are stored, and the first that is no pair is number %d", len(out), other)
	}
}
