package console_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/testkit/servertest"
	"github.com/exmlql/exmlqld/server"
)

func startSiteRig(t *testing.T, site server.SiteOptions) *rig {
	site.Timeout = 30 * time.Second
	return startRigWith(t, server.Options{Site: site})
}

func TestSiteInBrowser(t *testing.T) {
	t.Parallel()
	b := openTab(t, "")
	b.visit("site")
	b.see("main", "stands alone")

	address := servertest.FreeAddress(t)
	office := startSiteRig(t, server.SiteOptions{Name: "office", Downstream: address, Friction: 5})
	plant := startSiteRig(t, server.SiteOptions{Name: "plant", Upstream: address})
	store := startSiteRig(t, server.SiteOptions{Name: "store", Upstream: address})
	b.must(b.page.Navigate("about:blank"))
	b.url = office.url
	b.visit("site")
	b.see("tbody", "plantdownstreamup", "storedownstreamup")
	office.subscribe("paid", paidQuery)
	office.subscribe("large", `WHERE <order total=$t/>, $t > 95`)
	store.subscribe("echo", `WHERE <note/>`)
	plant.publish("<note/>")
	for i := range 100 {
		plant.publish(fmt.Sprintf(`<order id="%d" total="%[1]d"/>`, i))
		store.publish(fmt.Sprintf(`<pay id="%d"/>`, i))
	}
	b.see("main", "Site office", "<order>, @id", `<note>`, "largeofficestays", "decomposition")
	b.see(".forces", "toward plant", "toward store", "selectivity ", "friction ")
	b.wantCount("main :is(note, order)", 0) // a filter is text
	servertest.Eventually(t, "the workbench gets the documents of another site", func() bool {
		var recent struct{ Corpus string }
		office.call("/api/documents", nil, &recent)
		return strings.Contains(recent.Corpus, `<pay id="99"/>`) && strings.Contains(recent.Corpus, `Exmlql-Site="store"`)
	})
	if *screenshots != "" {
		time.Sleep(2 * time.Second) // for the rates
		b.shoot("site")
	}
}
