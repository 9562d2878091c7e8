package remote

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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
	return product, version, NearestProfile(product, version)
}

// NearestProfile is the profile nearest to a version of RabbitMQ, and the default one for any other product.
func NearestProfile(product, version string) profile.Profile {
	wanted, ok := release(version)
	if !ok || !strings.Contains(strings.ToLower(product), "rabbitmq") {
		return profile.Default()
	}
	distance := func(p profile.Profile) int {
		has, _ := release(p.Version)
		return max(has-wanted, wanted-has)
	}
	return slices.MinFunc(profile.All(), func(a, b profile.Profile) int { return distance(a) - distance(b) })
}

func property(properties wire.Table, key string) string {
	const longest = 200
	value, _ := wire.Lookup[string](properties, key)
	if bytes, ok := wire.Lookup[[]byte](properties, key); ok {
		value = string(bytes)
	}
	return value[:min(len(value), longest)]
}

// release orders versions so that a major step outweighs any number of minor ones.
func release(version string) (int, bool) {
	var major, minor uint8
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	return int(major)*1000 + int(minor), err == nil
}
