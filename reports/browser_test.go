//go:build integration

package reports_test

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/reports"
)

// tab is a report open in Chromium, which $CHROMIUM names if it is not on the PATH.
type tab struct{ ctx context.Context }

func startBrowser() tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium")),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	DeferCleanup(func() { closeTab(); stopBrowser() })
	// The browser lives as long as the context of its first use.
	Expect(chromedp.Do(ctx)).To(Succeed())
	return tab{ctx}
}

func (t tab) do(actions ...chromedp.Action[chromedp.Void]) {
	GinkgoHelper()
	ctx, cancel := context.WithTimeout(t.ctx, patience)
	defer cancel()
	Expect(chromedp.Do(ctx, actions...)).To(Succeed())
}

func (t tab) open(width int64, fragment string, runs ...*reports.Run) {
	GinkgoHelper()
	page := url.URL{Scheme: "file", Path: filepath.Join(write(runs...), "index.html"), Fragment: fragment}
	t.do(chromedp.EmulateViewport(width, 900), chromedp.Navigate(page.String()))
}

func (t tab) click(selector string) { t.do(chromedp.Click(chromedp.CSS(selector))) }
func (t tab) press(keys string)     { t.do(chromedp.KeyEvent(keys)) }

func (t tab) saveInto(dir string) {
	t.do(chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
			Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: dir,
		})
		return err
	}))
}

func (t tab) run(expression string) any {
	GinkgoHelper()
	value, err := t.evaluate(expression + " ?? 0")
	Expect(err).NotTo(HaveOccurred())
	return value
}

// patience is for one action, so that a busy machine makes the specs slow and not red.
const patience = time.Minute

func (t tab) evaluate(expression string) (any, error) {
	ctx, cancel := context.WithTimeout(t.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[any](expression))
}

func (t tab) value(expression string) AsyncAssertion {
	return Eventually(t.evaluate).WithArguments(expression).WithTimeout(patience)
}

// shown gives the text of each element that matches and is displayed.
func (t tab) shown(selector string) AsyncAssertion {
	return t.value(fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent)`, selector))
}

const offenceIsInView = `(() => {
	const row = document.querySelector(".row.offending")?.getBoundingClientRect(), view = document.querySelector(".rows")?.getBoundingClientRect();
	return Boolean(row && row.top >= view.top && row.bottom <= view.bottom + 1);
})()`

var _ = Describe("the report in a browser", Ordered, ContinueOnFailure, func() {
	var page tab
	BeforeAll(func() { page = startBrowser() })

	It("gives the verdict first, and filters by status and by search", func() {
		page.open(1280, "", sample(3))
		page.shown("h1 span").Should(HaveExactElements("FAIL", "MockMQ 1.0"))
		page.shown(".facts dd").Should(ContainElement("18446744073709551615"))
		page.shown(".area h2").Should(HaveExactElements("scenario", "queue", "tx"))

		page.click(".chip.known")
		page.shown(".result .id").Should(HaveExactElements("tx/rollback"))
		page.click(".chip.known")
		page.press("/" + kb.Backspace + "READY purge") // The driver types the slash although the page cancels it.
		page.shown(".result .id").Should(HaveExactElements("queue/purge"))
		page.press(kb.Tab + kb.Tab + kb.Tab + kb.Tab + kb.Tab + kb.Tab + kb.Tab + kb.Enter)
		page.shown(".result .rule").Should(HaveExactElements("A purge counts ready messages."))
	})

	It("draws a topology with its findings, and keeps its names as text", func() {
		const name = `<img src=x>`
		page.open(1280, "", &reports.Run{Command: "check", Results: []result.Result{
			{ID: "check/loop", Cases: 1, Failures: []result.Failure{{Check: "q", Message: "it loops\nfor long"}}},
			{ID: "check/other", Cases: 1, Warnings: []result.Failure{{Check: "x", Message: "it is odd"}}},
		}, Topology: &result.Topology{
			Nodes: []result.Node{{Name: name}, {Name: "x", Exchange: true}, {Name: "alone"}},
			Edges: []result.Edge{{From: 0, To: 1, Kind: result.DeadLetterEdge}, {From: 1, To: 0, Label: name}, {From: 0, To: 0}, {From: 0, To: 9}},
			Marks: []result.Mark{{ID: "check/other", Check: "x", Warning: true, Nodes: []int{1}}, {ID: "check/loop", Check: "q", Nodes: []int{0, 1}}},
		}})
		page.shown(".topology .node.failed .name").Should(ConsistOf(name, "x"))
		page.shown(".topology .edge text").Should(ConsistOf("", name, ""))
		page.shown(".topology .pins a").Should(HaveExactElements("1it loops", "!it is odd"))
		page.run(`document.querySelector(".pins a").dispatchEvent(new Event("pointerenter"))`)
		page.shown(".topology .faded .name").Should(ConsistOf("alone"))
		page.click(".pins a:last-child")
		page.shown(".failure.warning .message").Should(ConsistOf("it is odd"))
	})

	It("leads with the causes, each with its smallest reproducer and links to the rest", func() {
		page.open(1280, "", crowded())
		written, err := reports.Read(filepath.Join(write(crowded()), "results.json"))
		Expect(err).NotTo(HaveOccurred())
		var summaries []string
		for _, cause := range result.OpenCauses(written[0]) {
			summaries = append(summaries, cause.Summary)
		}
		Expect(summaries).To(HaveLen(3))
		page.shown(".hero + .causes .what").Should(HaveExactElements(summaries))
		page.shown(".cause > summary .aside").Should(ConsistOf("60 failures", "1 failure", "1 failure"))
		page.run(`[...document.querySelectorAll(".cause > summary")].find(s => s.textContent.endsWith("60 failures")).click()`)
		page.shown(".cause h4 a").Should(HaveExactElements("basic/settle-00: ack"))
		page.click(".cause .mentions a")
		page.shown(".result[open] > summary .id").Should(HaveExactElements("basic/settle-01"))
	})

	It("has the scorecard, whose rows lead to their evidence", func() {
		run := sample(3)
		resultOf(run, "tx/rollback").Feature, resultOf(run, "queue/purge").Feature, resultOf(run, "queue/quorum").Lacks = "tx", "ttl", "quorum"
		run.Results = append(run.Results, result.Result{
			ID: "feature/quorum", Rule: "There are quorum queues.", Cases: 1, Lacks: "quorum", Failures: []result.Failure{{Check: result.MissingFeature}},
		})
		result.Settle(run)
		page.open(390, "", run)
		page.shown(".scorecard li > *").Should(HaveExactElements(
			"missing", "quorum", "1 skipped", "partly", "tx", "0/1 passed", "supported", "ttl", "1/1 passed"))
		page.value(`document.documentElement.scrollWidth`).Should(BeNumerically("<=", 390))
		page.click(".scorecard a")
		page.shown(".result .rule").Should(HaveExactElements("There are quorum queues."))
	})

	It("lists the states that a run never reached", func() {
		page.open(390, "", withGaps())
		page.click(".gaps summary")
		page.shown(".gaps li > *").Should(HaveExactElements("expired/quorum", "at all", "acked/classic", "with died, <b>"))
	})

	It("labels known defects, failures that did not repeat, warnings and fixed cases", func() {
		run := crowded()
		failures := resultOf(run, "scenario/ttl").Failures
		failures[0].Defect, failures[1].Once = result.Defect{ID: "late", Release: "MockMQ 1.0", Summary: "Timers are late."}, true
		resultOf(run, "queue/purge").Failures = []result.Failure{{Check: result.ListedButPassed, Message: "known.txt:3 lists it"}}
		result.Settle(run)
		page.open(1280, "scenario/ttl", run)
		page.shown(".cause .tag").Should(ConsistOf("known defect of MockMQ 1.0", "did not repeat"))
		page.shown(".failure .remark").Should(HaveExactElements("Known defect of MockMQ 1.0: Timers are late."))
		page.shown(".card.warning a > *").Should(HaveExactElements("scenario/ttl: x-death/quorum", "did not repeat", "x-death came late"))
		page.shown(".result > summary .id").ShouldNot(ContainElement("queue/purge"))
		page.click(".card.fixed a")
		page.shown(`[data-place="queue/purge"] :is(.badge, .remark)`).Should(HaveExactElements("fixed", "Fixed: known.txt:3 lists it"))
	})

	It("shows only the failures of a long run at first, a fixed case with its rule", func() {
		run := sample(3)
		run.Results[0] = mended().Results[0]
		for i := range 40 {
			run.Results = append(run.Results, result.Result{ID: fmt.Sprint("queue/passing-", i), Status: result.Passed, Cases: 1})
		}
		page.open(1280, "", run)
		page.shown(".result .id").Should(HaveExactElements("queue/purge", "scenario/ttl"))
		page.shown(".result .gist").Should(HaveExactElements("A purge counts ready messages.", "never-delivered-late"))
		page.click(".chip.failed")
		page.shown(".result .id").Should(ContainElement("queue/passing-7"))
	})

	It("opens a failure, and walks its timeline by keyboard", func() {
		run := sample(3)
		run.Results[0] = mended().Results[0]
		page.open(1280, "", run)
		page.shown(".timeline").Should(BeEmpty())
		page.click(`[data-place="scenario/ttl"] > summary`)
		page.shown(".difference dd").Should(HaveExactElements("nothing", "ch1 basic.deliver"))
		page.shown(".steps .offending").Should(HaveExactElements("consume: {queue: work}"))
		page.shown(".command code").Should(HaveExactElements(HavePrefix("conform replay "), "conform run scenario/ttl --case 17"))
		page.shown(".heading .actor, .heading .gauge").Should(HaveExactElements("producer", "consumer", "broker", "work"))
		page.shown(".row.out .gauge").Should(HaveExactElements("1", "2", "3"))
		page.shown(".row.in.offending .label").Should(HaveExactElements(HaveSuffix(`ch1 basic.deliver body="m1"`)))
		page.shown(".row.fault .label, .row.inside .label").Should(HaveExactElements("hold confirms", "m1 expired in work"))
		page.shown(".detail .aside").Should(HaveExactElements("2000.0 ms · broker → consumer · step 2 · work: 3 ready"))

		page.do(chromedp.Focus(chromedp.CSS(".rows")))
		page.shown(".row.gap .label").Should(HaveExactElements("1000 ms later", "1 s later"))
		page.press(kb.ArrowUp + kb.ArrowUp)
		page.shown(".detail code").Should(HaveExactElements("m1 expired in work"))
		page.press(kb.Home)
		page.shown(".detail code").Should(HaveExactElements("publish"))
		page.shown(".controls output").Should(HaveExactElements("(1 hidden)"))
		page.click(".controls [type=checkbox]")
		page.shown(".row .label").Should(ContainElement("ch0 connection.open"))
	})

	It("draws only the rows in view of a long timeline, starting at the offence", func() {
		page.open(1280, "", sample(20_000))
		page.value(offenceIsInView).Should(BeTrue())
		page.value(`document.querySelectorAll("*").length`).Should(BeNumerically("<", 1000))
		page.do(chromedp.SendKeys(chromedp.CSS(".timeline input[type=search]"), "m12345"))
		page.shown(".row .label").Should(HaveExactElements(`ch1 basic.publish body="m12345"`))
		page.click(".controls button")
		page.value(offenceIsInView).Should(BeTrue())
	})

	It("fits a phone, follows a link to a result, and switches to dark", func() {
		page.open(360, "tx/rollback", sample(3))
		page.shown(".remark").Should(ContainElement("Known: reported upstream"))
		page.value(offenceIsInView).Should(BeTrue())
		page.value(`document.documentElement.scrollWidth`).Should(BeNumerically("<=", 360))
		page.value(`getComputedStyle(document.body).backgroundColor`).Should(Equal("rgb(245, 246, 248)"))
		page.click("nav button")
		page.value(`getComputedStyle(document.body).backgroundColor`).Should(Equal("rgb(14, 17, 22)"))
	})

	It("compares two runs, and opens a failure from the matrix", func() {
		page.open(1280, "", sample(3), mended())
		page.shown(".causes h2").Should(HaveExactElements("Newly failing1 failure from 1 cause", "Newly passing1 failure from 1 cause"))
		page.click(`[data-id="scenario/ttl"] a`)
		page.value(offenceIsInView).Should(BeTrue())
		page.press(kb.Escape)
		page.shown("dialog").Should(BeEmpty())
		// Closing steps back in the history, which would otherwise race with the next page.
		page.value(`location.hash`).ShouldNot(ContainSubstring("ttl"))
	})

	It("starts a matrix with the ids that one run passes and another fails, and fits it on a phone", func() {
		skipping := sample(3)
		*resultOf(skipping, "tx/rollback") = result.Result{ID: "tx/rollback", Reason: "the run is without tx"}
		result.Settle(skipping)
		page.open(390, "", sample(3), mended(), skipping, sample(3), sample(3))
		page.shown("tbody [scope=row]").Should(HaveExactElements("queue/purge", "scenario/ttl"))
		page.value(`Math.max(document.documentElement.scrollWidth, ...[...document.querySelectorAll("td")].map(td => td.getBoundingClientRect().right))`).
			Should(BeNumerically("<=", 390))
		page.click(".chip.failing")
		page.shown("tbody [scope=row]").Should(HaveExactElements("queue/purge", "scenario/ttl", "tx/rollback"))
		page.click(".chip.uneven")
		page.shown("tbody [scope=row]").Should(HaveExactElements("tx/rollback"))
	})

	It("says in every comparison that a run was cut short or has lost cases", func() {
		short := mended()
		short.Stopped, short.Results = "it was interrupted", short.Results[:len(short.Results)-1]
		for _, runs := range [][]*reports.Run{{short, sample(3)}, {sample(3), sample(3), short}, {sample(3), short}} {
			page.open(1280, "", runs...)
			page.shown(".hero .remark li").Should(ContainElements(HaveSuffix("cut short: it was interrupted"), ContainSubstring("tx/rollback")))
		}
		page.shown(".card.inconclusive .id").Should(HaveExactElements("tx/rollback"))
	})

	It("shows hostile text as text, and loads nothing", func() {
		page.open(1280, "", hostileRun()) // Its one cause is open.
		page.shown(".row.offending .label").Should(HaveExactElements(ContainSubstring(`</script><img src=x`)))
		page.shown("h1").Should(HaveExactElements(ContainSubstring(`\x1b[2J\x00\a\r\n# h\u202e\xff`)))
		page.value(`[window.attacked ?? 0, document.images.length, performance.getEntriesByType("resource").length]`).Should(HaveEach(BeZero()))
	})
})
