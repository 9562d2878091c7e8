package bubble

import (
	"math/rand"
	randv2 "math/rand/v2"
	"os"
	"sync"
)

var seeding sync.Mutex

// seedGlobalSource fixes what package math/rand gives, from which libraries draw the jitter of their reconnects.
// The function that it returns makes that unpredictable again.
func seedGlobalSource(seed uint64) (release func()) {
	setGlobalSeed(int64(seed))
	return func() { setGlobalSeed(randv2.Int64()) }
}

func setGlobalSeed(seed int64) {
	seeding.Lock()
	defer seeding.Unlock()
	// Since Go 1.24 rand.Seed does nothing without this setting. The last mention of a setting counts.
	const variable = "GODEBUG"
	before, wasSet := os.LookupEnv(variable)
	_ = os.Setenv(variable, before+",randseednop=0") // the name is valid
	rand.Seed(seed)                                  //nolint:staticcheck // other people's code uses the global source
	if wasSet {
		_ = os.Setenv(variable, before)
	} else {
		_ = os.Unsetenv(variable)
	}
}
