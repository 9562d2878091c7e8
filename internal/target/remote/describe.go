package remote

import (
	"cmp"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/wire"
)

// servedProduct is the reference broker on TCP. It calls itself RabbitMQ, since clients go by that name, and gives
// itself away by naming its profile.
const servedProduct = "conform reference broker"

// Describe tells a broker by its server properties.
func Describe(properties wire.Table) (product, version string, p profile.Profile) {
	product, version = cmp.Or(property(properties, "product"), "unnamed broker"), property(properties, "version")
	if named, err := profile.Named(property(properties, "profile")); err == nil {
		return servedProduct, version, named
	}
	return product, version, profile.ForBroker(product, version)
}

func property(properties wire.Table, key string) string {
	const longest = 200
	value, _ := wire.Lookup[string](properties, key)
	if bytes, ok := wire.Lookup[[]byte](properties, key); ok {
		value = string(bytes)
	}
	return value[:min(len(value), longest)]
}
