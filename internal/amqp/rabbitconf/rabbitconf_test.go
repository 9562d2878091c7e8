package rabbitconf_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/rabbitconf"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/testkit/seeded"
)

func TestRabbitconf(t *testing.T) {
	seeded.RunSpecs(t, "rabbitconf")
}

func apply(content string) (rabbitconf.Node, error) {
	path := filepath.Join(GinkgoT().TempDir(), "rabbitmq.conf")
	Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	settings, err := rabbitconf.Read(path)
	if err != nil {
		return rabbitconf.Node{}, err
	}
	return rabbitconf.Apply(profile.Default(), settings)
}

var _ = Describe("a rabbitmq.conf", func() {
	DescribeTable("sets", func(content, field string, value any) {
		Expect(apply(content)).To(And(HaveField(field, BeEquivalentTo(value)), HaveField("Warnings", BeEmpty())))
	},
		Entry(nil, "heartbeat = 0", "Profile.Heartbeat", 0),
		Entry(nil, "\uFEFF# tuned\r\n\r\n  Heartbeat=10 # seconds\r\n", "Profile.Heartbeat", 10),
		Entry(nil, "heartbeat = 10\nheartbeat = 20", "Profile.Heartbeat", 20),
		Entry(nil, "# tuned\rheartbeat\u00a0=\u00a010\r", "Profile.Heartbeat", 10),
		Entry(nil, "default_pass = encrypted:x\ndefault_pass = plain", "Logins.Password", "plain"),
		Entry(nil, "channel_max\t=\t128", "Profile.ChannelMax", 128),
		Entry(nil, "frame_max = 16KB", "Profile.FrameMax", 16384),
		Entry(nil, "max_message_size = 1024", "Profile.BodyMax", 1024),
		Entry(nil, "consumer_timeout = 5000", "Profile.ConsumerTimeout", 5*time.Second),
		Entry(nil, "consumer_timeout = 9223372036854775807", "Profile.ConsumerTimeout", 100*365*24*time.Hour),
		Entry(nil, "default_queue_type = quorum", "Profile.DefaultQueueType", "quorum"),
		Entry(nil, "deprecated_features.permit.global_qos = false", "Profile.GlobalPrefetch", false),
		Entry(nil, "deprecated_features.permit.transient_nonexcl_queues = false", "Profile.TransientQueues", false),
		Entry(nil, "anonymous_login_user = none", "Profile.AnonymousLogin", false),
		Entry(nil, "default_pass = 'a#b = c' # quoted", "Logins.Password", "a#b = c"),
		Entry(nil, "default_permissions.read = ^app", "Logins.Read", "^app"),
		Entry(nil, "default_user_tags.monitoring = true", "Logins.Tags", []string{"monitoring"}),
		Entry(nil, "loopback_users.guest = false\nloopback_users.Ops = true", "Logins.LoopbackUsers", []string{"Ops"}),
		Entry(nil, "loopback_users = none", "Logins.LoopbackUsers", []string(nil)),
	)

	It("takes values from the environment", func() {
		GinkgoT().Setenv("CONFORM_TEST_NAME", "shop")
		Expect(apply("default_vhost = $(CONFORM_TEST_NAME)-1")).To(HaveField("Logins.Vhost", "shop-1"))
	})

	It("has each key without effect named, and never its value", func() {
		Expect(apply("ssl_options.password = $(CONFORM_UNSET)\nconsumer_timout = 1\nmanagement.load_definitions = d.json\n\x1b[2J = 1")).To(HaveField("Warnings", HaveExactElements(
			HaveSuffix("rabbitmq.conf:1: ssl_options.password has no effect here"), HaveSuffix(`did you mean "consumer_timeout"?`),
			HaveSuffix("give that file to --definitions"), Not(ContainSubstring("\x1b")))))
	})

	DescribeTable("is refused for", func(content, reason string) {
		Expect(apply(content)).Error().To(MatchError(And(ContainSubstring(reason), Not(ContainSubstring("s3cret")))))
	},
		Entry(nil, "\nheartbeat = 65536", ":2: heartbeat must be a whole number from 0 to 65535"),
		Entry(nil, `heartbeat = "30"`, "double quotes"),
		Entry(nil, "frame_max = 100", "at least 8192"),
		Entry(nil, "consumer_timeout = 30m", "milliseconds"),
		Entry(nil, "default_queue_type = lazy", "classic or quorum"),
		Entry(nil, "loopback_users.guest = no", "true or false"),
		Entry(nil, "default_pass s3cret", `:1: the line is neither "key = value"`),
		Entry(nil, "default_pass = encrypted:s3cret", "is encrypted"),
		Entry(nil, "default_user = $(CONFORM_UNSET)", "$(CONFORM_UNSET), which is not set"),
		Entry(nil, "[{rabbit, []}].", "Erlang terms"),
		Entry("its size", strings.Repeat("#", 1<<20+1), "1.0 MiB"),
	)
})

var _ = It("a scenario's settings are those that are not about logins, spelt either way", func() {
	Expect(rabbitconf.ApplyRules(profile.Default(), wire.NewTable("Consumer-Timeout", int64(7)))).To(HaveField("ConsumerTimeout", 7*time.Millisecond))
	Expect(rabbitconf.ApplyRules(profile.Default(), wire.NewTable("default_user", "app"))).Error().To(MatchError(ContainSubstring("no setting")))
})
