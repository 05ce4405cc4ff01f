//go:build browser

package ui

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// browser is one tab of a Chromium that lasts as long as the calling container.
type browser struct {
	tab context.Context

	mu         sync.Mutex
	complaints []string
}

func startBrowser() *browser {
	GinkgoHelper()
	path, err := exec.LookPath("chromium")
	Expect(err).NotTo(HaveOccurred())
	// chromedp adds --no-sandbox for root.
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))...)
	tab, closeTab := chromedp.NewContext(allocator)
	DeferCleanup(func() { closeTab(); stop() })
	b := &browser{tab: tab}
	b.do(chromedp.EmulateViewport(1280, 760))
	b.prefer("light")
	messages := chromedp.Console(tab)
	go func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			b.mu.Lock()
			b.complaints = append(b.complaints, message.Text)
			b.mu.Unlock()
		}
	}()
	return b
}

// check fails if markup has become an element, or the console has anything: an exception, or something that the CSP stopped.
func (b *browser) check() {
	GinkgoHelper()
	Expect(b.count("#injected")).To(BeZero())
	b.mu.Lock()
	defer b.mu.Unlock()
	complaints := slices.DeleteFunc(b.complaints, func(text string) bool { return strings.Contains(text, "ERR_CONNECTION_") })
	b.complaints = nil
	Expect(complaints).To(BeEmpty())
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	GinkgoHelper()
	Expect(chromedp.Do(b.tab, steps...)).To(Succeed())
}

// open loads an address afresh, even if only its fragment is new.
func (b *browser) open(address string) {
	GinkgoHelper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(address))
}

func (b *browser) press(keys ...string) {
	GinkgoHelper()
	for _, key := range strings.Join(keys, "") {
		// chromedp.KeyEvent sends the text apart from the key, and so types it even if the page has taken the key.
		events := kb.Encode(key)
		down, up := events[0], events[len(events)-1]
		down.Text = events[1].Text
		for _, event := range []*input.DispatchKeyEventParams{down, up} {
			Expect(chromedp.Call(b.tab, input.DispatchKeyEvent, *event)).Error().NotTo(HaveOccurred())
		}
	}
}

func (b *browser) prefer(scheme string) {
	GinkgoHelper()
	Expect(chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})).Error().NotTo(HaveOccurred())
}

func (b *browser) eval(format string, args ...any) (string, error) {
	return chromedp.Run(b.tab, chromedp.Evaluate[string]("String("+fmt.Sprintf(format, args...)+")"))
}

// text is that of all that a selector matches, with white space made single.
func (b *browser) text(selector string) (string, error) {
	return b.eval(`[...document.querySelectorAll(%q)].map((e) => e.innerText).join(" ").replace(/\s+/g, " ")`, selector)
}

func (b *browser) count(selector string) (int, error) {
	return chromedp.Run(b.tab, chromedp.Evaluate[int](fmt.Sprintf("document.querySelectorAll(%q).length", selector)))
}

// sees waits until what a selector matches has some texts.
func (b *browser) sees(selector string, texts ...string) {
	GinkgoHelper()
	var all []OmegaMatcher
	for _, text := range texts {
		all = append(all, ContainSubstring(text))
	}
	Eventually(b.text).WithArguments(selector).Should(And(all...), selector)
}

func (b *browser) shoot(name string) {
	GinkgoHelper()
	picture, err := chromedp.Run(b.tab, chromedp.CaptureScreenshot())
	Expect(err).NotTo(HaveOccurred())
	Expect(os.WriteFile(filepath.Join(screenshots, name+".png"), picture, 0o644)).To(Succeed())
}
