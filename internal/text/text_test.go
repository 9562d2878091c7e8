package text_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/text"
)

var _ = DescribeTable("Line", func(in, want string) { Expect(text.Line(in)).To(Equal(want)) },
	Entry("keeps printable text", `größe "队列" \ <b>`, `größe "队列" \ <b>`),
	Entry("escapes terminal controls", "\x1b[31m\r\n\u009b", `\x1b[31m\r\n\u009b`),
	Entry("escapes invalid UTF-8", "a\xff\xc3", `a\xff\xc3`),
	Entry("escapes direction overrides", "a\u202eb", `a\u202eb`),
)

var _ = It("Block keeps line breaks and nothing else", func() {
	Expect(text.Block("a\x00\nb\r")).To(Equal("a\\x00\nb\\r"))
})

var _ = DescribeTable("Suggest", func(word, want string) {
	Expect(text.Suggest(word, []string{"publish", "purge"})).To(Equal(want))
},
	Entry("names a near choice", "Pubilsh", `; did you mean "publish"?`),
	Entry("lists the choices if none is near", "xyz", "; choose from publish, purge"),
)
