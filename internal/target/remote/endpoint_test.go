package remote_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/remote"
)

var _ = Describe("a URL", func() {
	BeforeEach(func() { GinkgoT().Setenv(remote.PasswordVariable, "from-variable") })

	DescribeTable("is read as it was meant, and shown without its password", func(url, shown string, login target.Login) {
		endpoint, err := remote.Parse(url)
		Expect(err).NotTo(HaveOccurred())
		Expect(endpoint.String()).To(Equal(shown))
		Expect(endpoint.Login).To(Equal(login))

		again, err := remote.Parse(shown)
		Expect(err).NotTo(HaveOccurred())
		Expect(again.String()).To(Equal(shown))
	},
		Entry(nil, "amqp://guest:guest@mq", "amqp://mq:5672/", target.Login{User: "guest", Password: "guest", Vhost: "/"}),
		Entry(nil, " AMQPS://mq/%2f\r\n", "amqps://mq:5671/", target.Login{User: "guest", Password: "guest", Vhost: "/"}),
		Entry(nil, "mq:5673//", "amqp://mq:5673/", target.Login{User: "guest", Password: "guest", Vhost: "/"}),
		Entry(nil, "app:p@ss:w@[::1]/a%2Fb", "amqp://app@[::1]:5672/a%2Fb", target.Login{User: "app", Password: "p@ss:w", Vhost: "a/b"}),
		Entry(nil, "amqp://guest:a%2F%23@mq/prod", "amqp://guest@mq:5672/prod", target.Login{User: "guest", Password: "a/#", Vhost: "prod"}),
		Entry(nil, "amqp://app@mq", "amqp://app@mq:5672/", target.Login{User: "app", Password: "from-variable", Vhost: "/"}),
		Entry(nil, "amqp://mq?heartbeat=30&password=s3cret&Auth_Mechanism=amqplain", "amqp://mq:5672/?auth_mechanism=amqplain",
			target.Login{User: "guest", Password: "guest", Vhost: "/", Mechanism: "AMQPLAIN"}),
	)

	DescribeTable("is refused with the cause, and without its password", func(url, cause string) {
		Expect(remote.Parse(url)).Error().To(MatchError(And(ContainSubstring(cause), Not(ContainSubstring("s3cret")))))
	},
		Entry(nil, "http://app:s3cret@mq:15672", "must start with amqp://"),
		Entry(nil, "amqp://app:12/s3cret@mq", "%2F for /"),
		Entry(nil, "amqp://app:s3cret#1@mq", "%23 for #"),
		Entry(nil, "amqp://app:s3cret%zz@mq", "%25 for %"),
		Entry(nil, "amqp://app:s3cret", "is not of the form"),
		Entry(nil, "amqp://app:s3cret@", "names no host"),
		Entry(nil, "amqp://mq:99999", "port outside"),
		Entry(nil, "amqp://mq?cacertfile=ca.pem", "cacertfile needs amqps://"),
		Entry(nil, "amqps://mq?cacertfile=missing.pem", "cacertfile: open missing.pem"),
		Entry(nil, "amqps://mq?verify=no", "verify must be"),
		Entry(nil, "amqp://mq?connection_timeout=5s", "milliseconds"),
	)
})

var _ = DescribeTable("the profile of a broker", func(product, version, want string) {
	_, _, p := remote.Describe(wire.NewTable("product", product, "version", version))
	Expect(p.Name).To(Equal(want))
},
	Entry(nil, "RabbitMQ", "3.10.8", "rabbitmq-3.13"),
	Entry(nil, "RabbitMQ", "4.0.9", "rabbitmq-4.0"),
	Entry(nil, "RabbitMQ", "4.3.0-rc.1", "rabbitmq-4.3.0"),
	Entry(nil, "Tanzu RabbitMQ", "5.1", "rabbitmq-4.3"),
	Entry(nil, "RabbitMQ", "unknown", "rabbitmq-4.2"),
	Entry(nil, "OtherMQ", "3.13.0", "rabbitmq-4.2"),
)
