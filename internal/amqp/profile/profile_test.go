package profile_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/testkit/seeded"
)

func TestProfile(t *testing.T) {
	seeded.RunSpecs(t, "profile")
}

var _ = DescribeTable("a broker's profile", func(product, version, name, caveat string) {
	p := profile.ForBroker(product, version)
	Expect(p.Name).To(Equal(name))
	if caveat == "" {
		Expect(p.Caveat(product, version)).To(BeEmpty())
	} else {
		Expect(p.Caveat(product, version)).To(ContainSubstring(caveat))
	}
	again, err := profile.Named(p.Name)
	Expect(err).NotTo(HaveOccurred())
	again.Release = p.Release
	Expect(again).To(Equal(p), "a saved scenario gives the profile by its name")
},
	Entry(nil, "RabbitMQ", "3.13.7", "rabbitmq-3.13", ""),
	Entry(nil, "RabbitMQ", "4.1.3", "rabbitmq-4.1", ""),
	Entry(nil, "RabbitMQ", "4.2.5", "rabbitmq-4.2", ""),
	Entry(nil, "Tanzu RabbitMQ", "4.3.5+2.gabc", "rabbitmq-4.3", ""),
	Entry(nil, "RabbitMQ", "4.2.4", "rabbitmq-4.2", "not been measured on RabbitMQ 4.2.4"),
	Entry(nil, "RabbitMQ", "4.2.7", "rabbitmq-4.2.7", "read in its source"),
	Entry(nil, "RabbitMQ", "4.0.9", "rabbitmq-4.0", "read in its source"),
	Entry(nil, "RabbitMQ", "3.12.13", "rabbitmq-3.13", "judged as 3.13.7"),
	Entry(nil, "RabbitMQ", "4.3.9", "rabbitmq-4.3", "not been measured on RabbitMQ 4.3.9"),
	Entry(nil, "RabbitMQ", "4.4.0-beta.1", "rabbitmq-4.3", "judged as 4.3.5"),
	Entry(nil, "RabbitMQ", "unknown", "rabbitmq-4.2", "gives no version"),
	Entry(nil, "OtherMQ", "3.13.0", "rabbitmq-4.2", ""),
)

var _ = DescribeTable("a change that two series got by a patch", func(version string, has bool) {
	Expect(profile.ForBroker("RabbitMQ", version).PassiveNeedsPermission).To(Equal(has))
},
	Entry(nil, "4.1.8", false), Entry(nil, "4.2.6", false), Entry(nil, "4.2.7", true), Entry(nil, "4.2.9", true),
	Entry(nil, "4.3.0", false), Entry(nil, "4.3.1", true), Entry(nil, "5.0.0", true),
)

var _ = It("says so when another profile than the broker's own was asked for", func() {
	Expect(profile.Default().Caveat("RabbitMQ", "4.3.5")).To(ContainSubstring("its own is rabbitmq-4.3"))
})

var _ = DescribeTable("a name that is neither a series nor a release in one is refused", func(name string) {
	Expect(profile.Named(name)).Error().To(MatchError(ContainSubstring("unknown profile")))
}, Entry(nil, "rabbitmq-4.9"), Entry(nil, "rabbitmq-4.9.1"), Entry(nil, "rabbitmq-4.2.7x"), Entry(nil, "4.2.7"), Entry(nil, ""))
