package reports_test

import (
	"log"
	"os"

	"github.com/conform/conform/reports"
)

func Example() {
	runs, err := reports.Read("testdata/before.json", "testdata/after.json")
	if err != nil {
		log.Fatal(err)
	}
	if err := reports.Print(os.Stdout, runs...); err != nil {
		log.Fatal(err)
	}
	// Output:
	//   1  MockMQ 1.0  2 passed
	//   2  MockMQ 1.1  1 failed, 1 passed
	//
	// newly failing scenario/ttl: never-expires-early
	//   m1 expired at 200 ms, but was due at 300 ms
	//
	// FAIL 1 newly failing, 0 newly passing
}
