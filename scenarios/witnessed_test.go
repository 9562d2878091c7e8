package scenarios_test

import (
	"context"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/testkit"
	"github.com/conform/conform/scenarios"
)

// RabbitMQ passes each of these files. CI replays the quick ones on it, and the slow ones take minutes there.
var _ = Describe("the reference broker does as RabbitMQ", func() {
	paths, _ := filepath.Glob("testdata/*/*.yaml")
	for _, path := range paths {
		It("in "+path, func(ctx context.Context) {
			Expect(scenarios.Replay(ctx, testkit.Must(os.ReadFile(path)), "")).To(HaveField("Failures", BeEmpty()))
		})
	}
})
