package text_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing/iotest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/text"
)

var _ = Describe("user files", func() {
	var path string
	BeforeEach(func() { path = filepath.Join(GinkgoT().TempDir(), "new", "file.txt") })

	DescribeTable("read the same", func(saved string) {
		Expect(text.WriteFile(path, []byte(saved))).To(Succeed())
		Expect(text.ReadFile(path, 10)).To(Equal([]byte("aé")))
	},
		Entry("as UTF-8", "aé"),
		Entry("with a byte order mark", "\xef\xbb\xbfaé"),
		Entry("as UTF-16", "\xff\xfea\x00\xe9\x00"),
	)

	It("are refused past the limit", func() {
		Expect(text.WriteFile(path, []byte("12345"))).To(Succeed())
		Expect(text.ReadFile(path, 4)).Error().To(MatchError(ContainSubstring("limit of 4 B")))
	})

	It("stay whole when a write fails half way, with no draft left behind", func() {
		Expect(text.WriteFile(path, []byte("good"))).To(Succeed())
		full := errors.New("no space left")
		Expect(text.WriteFileFrom(path, io.MultiReader(strings.NewReader("half"), iotest.ErrReader(full)))).To(MatchError(full))
		Expect(os.ReadFile(path)).To(Equal([]byte("good")))
		Expect(os.ReadDir(filepath.Dir(path))).To(HaveLen(1))
	})
})
