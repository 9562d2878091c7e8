package file

import (
	"os"
	"reflect"
	"regexp"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"

	"github.com/conform/conform/internal/scenario"
)

// wordsOf lists the field names of a type and of all types within it, apart from the gate's own.
func wordsOf(t reflect.Type) (words []string) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		return wordsOf(t.Elem())
	case reflect.Struct:
		for _, f := range fieldsOf(t) {
			words = append(words, f.name)
			if f.name != "gate" {
				words = append(words, wordsOf(t.FieldByIndex(f.index).Type)...)
			}
		}
	}
	return words
}

var _ = ginkgo.It("has a manual that names every field, with examples that parse", func() {
	page, err := os.ReadFile("../../../docs/scenario-format.md")
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	var named []string
	for _, match := range regexp.MustCompile("`([a-z-]+)`").FindAllSubmatch(page, -1) {
		named = append(named, string(match[1]))
	}
	for _, word := range wordsOf(reflect.TypeFor[scenario.Scenario]()) {
		gomega.Expect(named).To(gomega.ContainElement(word), "add it to docs/scenario-format.md")
	}
	examples := regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindAllSubmatch(page, -1)
	gomega.Expect(examples).NotTo(gomega.BeEmpty())
	for _, example := range examples {
		gomega.Expect(Parse("example", example[1])).NotTo(gomega.BeNil())
	}
})
