package console_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/exmlql/exmlqld/internal/testkit/servertest"
	"github.com/exmlql/exmlqld/server"
)

func TestConnectorsInBrowser(t *testing.T) {
	t.Parallel()
	b := openTab(t, "")
	b.visit("connectors")
	b.see("main", "has no connectors")

	folder := t.TempDir()
	b.must(os.WriteFile(filepath.Join(folder, "<b>.xml"), []byte("<a/>"), 0o600))
	b.must(os.WriteFile(filepath.Join(folder, "!broken.xml"), []byte("<a></b>"), 0o600))
	file := servertest.WriteFile(t, fmt.Sprintf(
		"sources:\n  inbox: {folder: %q, subject: xml.in, settle: 1ms}\n  share: {folder: unmounted, subject: xml.in}", folder))
	b.must(b.page.Navigate("about:blank"))
	b.url = startRigWith(t, server.Options{Connectors: file}).url
	b.visit("connectors")
	b.see("tbody", "inboxfolder sourcerunning", "<b>.xml", "retrying", "unmounted")
	b.see(".remark", "stays in its folder")
	b.see(firstRow+" [data-label=Moved]", "1")
	if *screenshots != "" {
		b.shoot("connectors")
	}
}
