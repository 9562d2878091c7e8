package survey_test

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/target/survey"
	"github.com/conform/conform/internal/testkit"
	"github.com/conform/conform/internal/testkit/seeded"
)

func TestSurvey(t *testing.T) { seeded.RunSpecs(t, "survey") }

var _ = DescribeTable("a refusal of access", func(ctx context.Context, outside string, obstacle bool) {
	s := survey.None(testkit.Replacing[*wire.QueueDeclareOk](func(command wire.Command) []wire.Command {
		text := "ACCESS_REFUSED - configure access to queue '" + outside + command.Method.(*wire.QueueDeclareOk).Queue + "' in vhost '/' refused"
		return []wire.Command{{Channel: command.Channel, Method: &wire.ChannelClose{ReplyCode: wire.AccessRefused, ReplyText: text}}}
	}))
	guard, caseCtx := s.Guard(ctx, s)
	execute.Run(caseCtx, guard, testkit.Parse("steps: [{declare-queue: {queue: q}}]"), execute.Options{Prefix: "ours-"})
	Expect(guard.End(ctx, false) != nil).To(Equal(obstacle))
},
	Entry("is an obstacle outside the prefix", "amq.", true),
	Entry("is for the case to judge under it", "", false),
)

var _ = It("names what it could not delete", func(ctx context.Context) {
	deaf := testkit.Replacing[*wire.QueueDeleteOk](func(wire.Command) []wire.Command { return nil })
	Expect(testkit.Must(survey.Take(ctx, deaf, survey.Options{})).Close()).To(ContainSubstring("may be left"))
	Expect(testkit.Must(survey.Take(ctx, testkit.Reference, survey.Options{})).Close()).To(BeEmpty())
})
