package architecture_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const repository = "../.."

var (
	codeBlock     = regexp.MustCompile("(?ms)^```.*?^```")
	heading       = regexp.MustCompile(`(?m)^#+ (.+?)\r?$`)
	link          = regexp.MustCompile(`\]\(([^):]+)\)`)
	notInAnAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
	pageMention   = regexp.MustCompile(`\bdocs/[a-z-]+\.md(#[a-z0-9-]+)?`)
)

func prose(page string) string {
	text, err := os.ReadFile(page)
	Expect(err).NotTo(HaveOccurred())
	return codeBlock.ReplaceAllString(string(text), "")
}

// anchors names a page's headings as GitHub does.
func anchors(page string) (found []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(prose(page), -1) {
		anchor := strings.ReplaceAll(notInAnAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if seen[anchor]++; seen[anchor] > 1 {
			anchor = fmt.Sprintf("%s-%d", anchor, seen[anchor]-1)
		}
		found = append(found, anchor)
	}
	return found
}

// resolves tells whether a link on a page leads to a file, and to a heading if it names one.
func resolves(page, target string) bool {
	path, anchor, hasAnchor := strings.Cut(target, "#")
	if path != "" {
		page = filepath.Join(filepath.Dir(page), path)
	}
	_, err := os.Stat(page)
	return err == nil && (!hasAnchor || slices.Contains(anchors(page), anchor))
}

var _ = Describe("the manual", func() {
	readme := filepath.Join(repository, "README.md")
	pages, _ := filepath.Glob(filepath.Join(repository, "docs", "*.md"))

	It("has no link to a missing file or heading", func() {
		Expect(resolves(readme, "docs/concepts.md#one-run")).To(BeTrue())
		Expect(resolves(readme, "docs/concepts.md#no-such-heading")).To(BeFalse())
		var broken []string
		for _, page := range append([]string{readme}, pages...) {
			for _, match := range link.FindAllStringSubmatch(prose(page), -1) {
				if !resolves(page, match[1]) {
					broken = append(broken, filepath.Base(page)+": "+match[1])
				}
			}
		}
		Expect(broken).To(BeEmpty())
	})

	It("has each of its pages listed in the README", func() {
		Expect(pages).NotTo(BeEmpty())
		for _, page := range pages {
			Expect(prose(readme)).To(ContainSubstring("](docs/%s)", filepath.Base(page)))
		}
	})

	It("has every page that a help text, a script or a comment names", func() {
		var broken []string
		for _, folder := range []string{".ci", "cmd", "conformance", "deploy", "examples", "internal", "refbroker", "reports", "scenarios", "simnet"} {
			Expect(filepath.WalkDir(filepath.Join(repository, folder), func(path string, entry os.DirEntry, err error) error {
				switch {
				case err != nil:
					return err
				case entry.Name() == "testdata" || entry.Name() == "node_modules":
					return filepath.SkipDir
				case !entry.Type().IsRegular() || strings.HasSuffix(path, "_test.go"):
					return nil
				}
				text, err := os.ReadFile(path)
				if !strings.Contains(string(text), ".md") {
					return err
				}
				for _, mention := range pageMention.FindAllString(string(text), -1) {
					if !resolves(readme, mention) {
						broken = append(broken, path+": "+mention)
					}
				}
				return nil
			})).To(Succeed())
		}
		Expect(broken).To(BeEmpty())
	})
})
