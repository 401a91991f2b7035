package console_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"

	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// tab is a page of headless Chromium on a rig's console. Its test fails if the page's script throws, or breaks the policy.
type tab struct {
	*rig
	page      *rod.Page
	downloads string
}

func findChromium(t *testing.T) string {
	for _, name := range []string{os.Getenv("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Skip("there is no Chromium on the PATH, or in $CHROMIUM")
	return ""
}

// chromium is the one browser of all tests, which the first of them starts.
var chromium struct {
	once     sync.Once
	launcher *launcher.Launcher
	browser  *rod.Browser
	err      error
}

func TestMain(m *testing.M) {
	m.Run()
	if chromium.browser != nil {
		chromium.launcher.Kill()
		chromium.launcher.Cleanup()
	}
}

func launch(path string) {
	// With its own binary and no leakless helper, the driver downloads nothing. The browser can reach only the rigs.
	chromium.launcher = launcher.New().Bin(path).Leakless(false).NoSandbox(os.Geteuid() == 0).
		Set("disable-gpu").Set("disable-quic").Set("disable-component-update").Set("no-proxy-server").
		Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	var address string
	address, chromium.err = chromium.launcher.Launch()
	if chromium.err == nil {
		chromium.browser = rod.New().ControlURL(address).NoDefaultDevice()
		chromium.err = chromium.browser.Connect()
	}
}

func openTab(t *testing.T, token string) *tab {
	if testing.Short() {
		t.Skip("a browser is slow")
	}
	path := findChromium(t)
	chromium.once.Do(func() { launch(path) })
	b := &tab{rig: startRig(t, token), downloads: t.TempDir()}
	b.must(chromium.err)
	private, err := chromium.browser.Incognito()
	b.must(err)
	t.Cleanup(func() { b.must(private.Close()) })
	b.must(proto.BrowserSetDownloadBehavior{
		Behavior: proto.BrowserSetDownloadBehaviorBehaviorAllow, BrowserContextID: private.BrowserContextID, DownloadPath: b.downloads,
	}.Call(private))
	b.page, err = private.Page(proto.TargetCreateTarget{})
	b.must(err)
	b.must(proto.EmulationSetFocusEmulationEnabled{Enabled: true}.Call(b.page))
	b.resize(1360, 900, 1)
	b.watchForFaults()
	return b
}

func (b *tab) watchForFaults() {
	var watching sync.WaitGroup
	watching.Go(b.page.Context(b.Context()).EachEvent(
		func(e *proto.RuntimeExceptionThrown) {
			b.Errorf("the script threw %s", e.ExceptionDetails.Exception.Description)
		},
		func(e *proto.LogEntryAdded) {
			if e.Entry.Source == proto.LogLogEntrySourceSecurity {
				b.Errorf("the browser reports: %s", e.Entry.Text)
			}
		},
		func(e *proto.NetworkRequestWillBeSent) {
			if !strings.HasPrefix(strings.TrimPrefix(e.Request.URL, "blob:"), "http://127.0.0.1:") {
				b.Errorf("the page asked for %s", e.Request.URL)
			}
		},
	))
	b.Cleanup(watching.Wait)
}

// resize returns once the page has been drawn at its new size.
func (b *tab) resize(width, height int, scale float64) {
	b.must(b.page.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: width, Height: height, DeviceScaleFactor: scale}))
	b.eval(`async () => { for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame) }`)
}

func (b *tab) visit(view string) {
	b.Helper()
	b.must(b.page.Navigate(b.url + "/#/" + view))
}

// eval returns what a function of script gives, as text.
func (b *tab) eval(function string, args ...any) string {
	result, err := b.page.Timeout(servertest.Patience).Eval(function, args...)
	if err != nil {
		return fmt.Sprint("failed: ", err) // as when the page is being replaced
	}
	return result.Value.String()
}

// see waits until what a selector finds has all of some texts.
func (b *tab) see(selector string, texts ...string) {
	b.Helper()
	const textOf = `(s) => [...document.querySelectorAll(s)].map((e) => e.textContent).join("\n")`
	for _, text := range texts {
		for deadline := time.Now().Add(servertest.Patience); !strings.Contains(b.eval(textOf, selector), text); time.Sleep(20 * time.Millisecond) {
			if time.Now().After(deadline) {
				b.Fatalf("%s lacks %q; it has %q. The banner has %q", selector, text, b.eval(textOf, selector), b.eval(textOf, "#trouble"))
			}
		}
	}
}

func (b *tab) wantCount(selector string, want int) {
	b.Helper()
	if got := b.eval(`(s) => document.querySelectorAll(s).length`, selector); got != fmt.Sprint(want) {
		b.Errorf("there are %s of %s, want %d", got, selector, want)
	}
}

// click moves the mouse to where an element is, so that it hits whatever a user would, even if that is redrawn meanwhile.
func (b *tab) click(selector string) {
	b.Helper()
	point, err := b.page.Timeout(servertest.Patience).Eval(`async (s) => {
		const isReady = (e) => e?.checkVisibility() && !e.disabled && e.ariaDisabled !== "true";
		while (!isReady(document.querySelector(s))) await new Promise((resume) => setTimeout(resume, 20));
		document.querySelector(s).scrollIntoView({block: "center"});
		const box = document.querySelector(s).getBoundingClientRect();
		return {x: box.x + Math.min(box.width / 2, 20), y: box.y + Math.min(box.height / 2, 10)};
	}`, selector)
	if err != nil {
		b.Fatalf("%s cannot be clicked: %v. The page has %.2000q", selector, err, b.eval(`() => document.body.innerText`))
	}
	b.must(b.page.Mouse.MoveTo(proto.Point{X: point.Value.Get("x").Num(), Y: point.Value.Get("y").Num()}))
	b.must(b.page.Mouse.Click(proto.InputMouseButtonLeft, 1))
}

// press is for a button that the banner may move while the mouse is on its way.
func (b *tab) press(selector string) {
	b.Helper()
	b.await(fmt.Sprintf(`$(%q).focus() ?? document.activeElement.matches(%[1]q)`, selector))
	b.must(b.page.Keyboard.Type(input.Enter))
}

// enter types over the text of a field.
func (b *tab) enter(selector, text string) {
	b.Helper()
	field, err := b.page.Timeout(servertest.Patience).Element(selector)
	b.must(err)
	b.must(field.SelectAllText())
	b.must(b.page.InsertText(text))
}

// await waits until an expression of script is true. In it, $ finds an element.
func (b *tab) await(expression string) {
	b.Helper()
	servertest.Eventually(b.T, expression, func() bool {
		return b.eval(`() => { const $ = (s) => document.querySelector(s); return Boolean(`+expression+`) }`) == "true"
	})
}

// choose picks an option of a menu.
func (b *tab) choose(selector, value string) {
	b.Helper()
	b.await(fmt.Sprintf(`[...$(%q).options].some((o) => o.value === %q)`, selector, value))
	b.eval(`(s, value) => { const menu = document.querySelector(s); menu.value = value; menu.dispatchEvent(new Event("change")) }`, selector, value)
}

// upload gives a file to the input that a selector finds.
func (b *tab) upload(selector, content string) {
	b.Helper()
	path := filepath.Join(b.TempDir(), "upload.xml")
	b.must(os.WriteFile(path, []byte(content), 0o600))
	field, err := b.page.Timeout(servertest.Patience).Element(selector)
	b.must(err)
	b.must(field.SetFiles([]string{path}))
}

func (b *tab) wantDownload(name, want string) {
	b.Helper()
	servertest.Eventually(b.T, name+" is saved", func() bool {
		got, err := os.ReadFile(filepath.Join(b.downloads, name))
		return err == nil && string(got) == want
	})
}

// reload returns once the old page has gone.
func (b *tab) reload() {
	b.Helper()
	b.eval(`() => { window.isOld = true; location.reload() }`)
	b.await(`!window.isOld`)
}
