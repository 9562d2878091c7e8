package text_test

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/text"
)

var _ = Describe("a spool", func() {
	It("keeps the latest lines whole and in order for a late reader, and counts the rest", func() {
		const count = 10_000
		reader, writer := io.Pipe()
		spool, padding := text.NewSpool(writer), strings.Repeat(".", 1000)
		for n := range count {
			fmt.Fprintln(spool, n, padding)
		}
		next, gaps := 0, 0
		for lines := bufio.NewScanner(reader); next < count && lines.Scan(); {
			var leftOut int
			if _, err := fmt.Sscanf(lines.Text(), "(%d lines are left out", &leftOut); err == nil {
				next, gaps = next+leftOut, gaps+1
				continue
			}
			Expect(lines.Text()).To(Equal(fmt.Sprint(next, " ", padding)))
			next++
		}
		Expect([]int{next, gaps}).To(HaveExactElements(count, BeNumerically(">", 0)))
		spool.Close()
	})
})
