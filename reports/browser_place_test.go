//go:build integration

package reports_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/reports"
)

// crowded is a run of several screens, whose family has two failures and a warning.
func crowded() *reports.Run {
	run := sample(3)
	for i := range 60 {
		run.Results = append(run.Results, result.Result{
			ID: fmt.Sprintf("basic/settle-%02d", i), Rule: "An ack settles.", Source: "AMQP 0-9-1, basic.ack, rule exists", Cases: 1,
			Failures: []result.Failure{{Check: "ack", Message: "it came back"}},
		})
	}
	run.Results = append(run.Results, result.Result{
		ID: "queue/expiry", Rule: "TTLs end.", Source: "https://www.rabbitmq.com/docs/ttl", Cases: 1,
	})
	family := resultOf(run, "scenario/ttl")
	family.Failures = append(family.Failures, result.Failure{Check: "x-death/quorum", Message: "no x-death", Want: "x-death", Got: "no header"})
	family.Warnings = []result.Failure{{Check: "x-death/quorum", Message: "x-death came late", Want: "in time", Got: "late", Once: true}}
	result.Settle(run)
	return run
}

func resultOf(run *reports.Run, id string) *result.Result {
	for i := range run.Results {
		if run.Results[i].ID == id {
			return &run.Results[i]
		}
	}
	panic("no result " + id)
}

// focusIsUncovered is true if a click at the top edge of what has the focus would reach it.
const focusIsUncovered = `(() => {
	const box = document.activeElement.getBoundingClientRect();
	return document.activeElement.contains(document.elementFromPoint(box.left + 8, box.top + 2));
})()`

var _ = Describe("finding one's way in the report in a browser", Ordered, ContinueOnFailure, func() {
	var page tab
	BeforeAll(func() { page = startBrowser() })

	It("gives each failure and warning an address", func() {
		page.open(1280, "scenario/ttl:x-death/quorum", crowded())
		page.shown(".result .difference dd").Should(HaveExactElements("x-death", "no header"))
		page.value(focusIsUncovered).Should(BeTrue())
		page.click(".failure.failed:not([open]) > summary")
		page.value("location.hash").Should(Equal("#scenario/ttl:never-delivered-late"))

		page.click(".card.warning a")
		page.shown(".result .difference dd").Should(HaveExactElements("in time", "late"))
		page.value("location.hash").Should(Equal("#scenario/ttl:warning/x-death/quorum"))
	})

	It("shows a linked result that the filter would hide, and takes any address", func() {
		page.open(1280, "queue/expiry", crowded())
		page.shown(".result[open] .rule").Should(HaveExactElements("TTLs end."))
		page.run(`location.hash = "#scenario/ttl:no-such-check%E0%?q=(&show=nothing"`)
		page.shown(".result[open] .rule").Should(ContainElement("Nothing is delivered late."))
	})

	It("keeps the search, what is open and the scroll position over Back and a reload", func() {
		page.open(1280, "", crowded())
		page.do(chromedp.SendKeys(chromedp.CSS(".toolbar input"), "ack"))
		page.click(`[data-place="basic/settle-40"] > summary`)
		page.click(`[data-place="basic/settle-42"] > summary`)
		page.shown(".of-cause").Should(HaveLen(2))
		page.run(`document.querySelector(".of-cause").scrollIntoView({block: "center"})`)
		before := page.run("scrollY")
		Expect(before).To(BeNumerically(">", 1000))
		isAsBefore := func() {
			GinkgoHelper()
			page.shown(".result[open] > summary .id").Should(HaveExactElements("basic/settle-40", "basic/settle-42"))
			page.shown(".cause[open]").Should(BeEmpty())
			page.value(`document.querySelector(".toolbar input").value`).Should(Equal("ack"))
			page.value("scrollY").Should(BeNumerically("~", before, 2))
		}

		page.click(".of-cause a")
		page.shown(".cause[open] .mentions a").Should(HaveLen(59))
		page.value("scrollY").Should(BeNumerically("<", 1000))
		page.run("history.back()")
		isAsBefore()
		page.do(chromedp.Reload())
		isAsBefore()
	})

	It("searches by words, and says what the filter hides", func() {
		page.open(1280, "", crowded())
		page.do(chromedp.SendKeys(chromedp.CSS(".toolbar input"), "ttl"))
		page.shown(".result > summary .id").Should(HaveExactElements("scenario/ttl"))
		page.shown(".unhide").Should(HaveExactElements("The filter hides 1 more that match: show them"))
		page.click(".unhide")
		page.shown(".result > summary .id").Should(HaveExactElements("scenario/ttl", "queue/expiry"))
		page.shown(".unhide").Should(BeEmpty())
		page.value("location.hash").Should(Equal("#?q=ttl&show=all"))
	})

	DescribeTable("never leaves the focus under a sticky bar", func(last string, runs func() []*reports.Run) {
		page.open(1280, "", runs()...)
		page.do(chromedp.Focus(chromedp.CSS(last)))
		page.run(`document.activeElement.scrollIntoView({block: "center"})`)
		start := page.run("scrollY")
		for range 30 {
			page.do(chromedp.KeyEvent(kb.Tab, chromedp.KeyModifiers(chromedp.ModifierShift)))
			page.value(focusIsUncovered).Should(BeTrue())
		}
		Expect(page.run("scrollY")).To(BeNumerically("<", start))
	},
		Entry("in a run", `[data-place="basic/settle-45"] > summary`, func() []*reports.Run { return []*reports.Run{crowded()} }),
		Entry("in a matrix", `[data-id="basic/settle-45"] a`, func() []*reports.Run { return []*reports.Run{crowded(), crowded()} }),
	)

	It("links sources", func() {
		const hrefs = `[...document.querySelectorAll(".result .source")].map(a => a.href)`
		page.open(1280, "queue/expiry", crowded())
		page.value(hrefs).Should(HaveExactElements("https://www.rabbitmq.com/docs/ttl"))
		page.open(1280, "basic/settle-00", crowded())
		page.value(hrefs).Should(HaveExactElements(HaveSuffix("/amqp-0-9-1-reference.md#basic.ack")))

		run := crowded()
		resultOf(run, "queue/expiry").Source = "javascript:window.attacked=1"
		page.open(1280, "queue/expiry", run)
		page.shown(".result[open] .aside").Should(ContainElement(HavePrefix("javascript:")))
		page.value(hrefs).Should(BeEmpty())
	})

	It("saves a scenario under the name that its command uses", func() {
		downloads := GinkgoT().TempDir()
		page.open(1280, "scenario/ttl:never-delivered-late", crowded())
		page.saveInto(downloads)
		page.click(".result a[download]")
		command := page.run(`document.querySelector(".result .command code").textContent`).(string)
		Expect(command).To(MatchRegexp(`^conform replay \S+ --url amqp://mq$`))
		Eventually(func() ([]byte, error) {
			return os.ReadFile(filepath.Join(downloads, strings.Fields(command)[2]))
		}).WithTimeout(patience).Should(BeEquivalentTo("version: 1\n"))
	})

	It("opens the very failure that a comparison names, and goes back from it", func() {
		before := crowded()
		family := resultOf(before, "scenario/ttl")
		family.Failures = family.Failures[:1]
		page.open(1280, "", before, crowded())
		page.click(".newly-failing summary")
		page.click(".newly-failing h4 a")
		page.shown("dialog .difference dd").Should(HaveExactElements("x-death", "no header"))
		page.value("location.hash").Should(Equal("#scenario/ttl:x-death/quorum?run=2"))
		page.value(focusIsUncovered).Should(BeTrue())
		page.run("history.back()")
		page.shown("dialog").Should(BeEmpty())
		page.run("history.forward()")
		page.shown("dialog").Should(HaveLen(1))
		page.do(chromedp.Reload())
		page.shown("dialog .difference dd").Should(HaveExactElements("x-death", "no header"))
		page.press(kb.Escape)
		page.value("location.hash").ShouldNot(ContainSubstring("run=2"))
		page.shown("dialog").Should(BeEmpty())
		page.shown(".newly-failing .cause[open]").Should(HaveLen(1))
	})
})
