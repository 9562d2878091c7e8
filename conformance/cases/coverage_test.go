package cases_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/conformance/cases"
	"github.com/conform/conform/conformance/internal/script"
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/run/catalogue"
	"github.com/conform/conform/internal/run/check"
)

var update = flag.Bool("update", false, "rewrite the generated part of docs/checks.md")

const (
	coveragePage   = "../../docs/checks.md"
	generatedBelow = "<!-- Generated below this line: go test ./conformance/cases -update -->\n"
)

var _ = Describe("the docs", func() {
	It("show the current coverage", func() {
		page, err := os.ReadFile(coveragePage)
		Expect(err).NotTo(HaveOccurred())
		prose, _, _ := strings.Cut(string(page), generatedBelow)
		current := prose + generatedBelow + coverage()
		if *update {
			Expect(os.WriteFile(coveragePage, []byte(current), 0o666)).To(Succeed())
			return
		}
		Expect(string(page)).To(Equal(current), "run: go test ./conformance/cases -update")
	})

	It("settle each misbelief with a case that exists", func() {
		page, err := os.ReadFile("../../docs/reference-broker.md")
		Expect(err).NotTo(HaveOccurred())
		_, misbeliefs, _ := strings.Cut(string(page), "\n## Common misbeliefs")
		ids, cited := catalogue.IDs(cases.All()), regexp.MustCompile("`([a-z-]+/[a-z0-9/-]+)`").FindAllStringSubmatch(misbeliefs, -1)
		Expect(cited).NotTo(BeEmpty())
		for _, match := range cited {
			Expect(slices.Contains(ids, match[1])).To(BeTrue(), match[1])
		}
	})
})

func coverage() string {
	var page strings.Builder
	writeAreas(&page)
	writeFeatures(&page)
	writeTouched(&page, "Methods", methodNames())
	writeTouched(&page, "Reply codes", replyCodes())
	writeTouched(&page, "Properties", propertyNames())
	writeTouched(&page, "Field types", strings.Split("tbBsuIilLfdDSxAFTV", ""))
	return page.String()
}

func writeAreas(page *strings.Builder) {
	areas := map[string][]check.Check{}
	for _, c := range cases.All() {
		area, _, _ := strings.Cut(c.ID, "/")
		areas[area] = append(areas[area], c)
	}
	page.WriteString("\n### Areas\n\n| Area | Behaviours | Of those, at level spec | At level documented | Run again on quorum queues |\n|---|--:|--:|--:|--:|\n")
	for _, area := range slices.Sorted(maps.Keys(areas)) {
		writeArea(page, "`"+area+"`", areas[area])
	}
	writeArea(page, "All", cases.All())
}

func writeArea(page *strings.Builder, name string, checks []check.Check) {
	spec, documented, twins := 0, 0, 0
	for _, c := range checks {
		if strings.HasSuffix(c.ID, script.QuorumSuffix) && c.Probes == 0 {
			twins++
		} else if c.Level == feature.LevelSpec {
			spec++
		} else if c.Level == feature.LevelDocumented {
			documented++
		}
	}
	fmt.Fprintf(page, "| %s | %d | %d | %d | %d |\n", name, len(checks)-twins, spec, spec+documented, twins)
}

func writeFeatures(page *strings.Builder) {
	counts := map[string]int{}
	for _, c := range cases.All() {
		for _, name := range c.Needs.Names() {
			counts[name]++
		}
	}
	page.WriteString("\n### Features\n\nHow many cases `--without` skips for each.\n")
	writeCounts(page, feature.Names(), counts)
}

func writeTouched(page *strings.Builder, heading string, names []string) {
	counts := map[string]int{}
	for _, s := range surveys() {
		for name, touched := range s.touched {
			if touched {
				counts[name]++
			}
		}
	}
	fmt.Fprintf(page, "\n### %s\n", heading)
	writeCounts(page, names, counts)
}

func writeCounts(page *strings.Builder, names []string, counts map[string]int) {
	const columns = 3
	page.WriteString("\n|" + strings.Repeat(" | Cases |", columns) + "\n|" + strings.Repeat("---|--:|", columns) + "\n")
	var unseen []string
	seen := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		if counts[name] == 0 {
			unseen = append(unseen, "`"+name+"`")
		}
		return counts[name] == 0
	})
	for row := range slices.Chunk(seen, columns) {
		for _, name := range row {
			fmt.Fprintf(page, "| `%s` | %d ", name, counts[name])
		}
		page.WriteString(strings.Repeat("| | ", columns-len(row)) + "|\n")
	}
	if len(unseen) > 0 {
		fmt.Fprintf(page, "\nIn no case: %s.\n", strings.Join(unseen, ", "))
	}
}

func methodNames() (names []string) {
	for _, id := range wire.MethodIDs() {
		names = append(names, id.String())
	}
	return names
}

func replyCodes() (codes []string) {
	for code := uint16(wire.ContentTooLarge); code <= wire.InternalError; code++ {
		if wire.ReplyName(code) != "" {
			codes = append(codes, strconv.Itoa(int(code)))
		}
	}
	return codes
}

func propertyNames() (names []string) {
	for _, property := range new(wire.Properties).Arguments() {
		names = append(names, property.Name)
	}
	return names
}
