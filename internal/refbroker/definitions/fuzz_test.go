package definitions_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/refbroker/broker"
	"github.com/conform/conform/internal/refbroker/definitions"
	"github.com/conform/conform/internal/text"
)

// FuzzParse also loads what parses into a broker, which may refuse it but must not panic.
func FuzzParse(f *testing.F) {
	paths, _ := filepath.Glob("testdata/*.json")
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Add([]byte(`{"policies":[{"name":"p","pattern":"^(?!a)b","definition":[["expires",1]]}],"queues":[{"name":"b"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, err := definitions.Parse("file", data)
		messages := parsed.Warnings
		if err != nil {
			messages = []string{err.Error()}
		}
		for _, message := range messages {
			if message != text.Line(message) {
				t.Errorf("%q is not one printable line", message)
			}
		}
		_ = broker.New(broker.Config{Profile: profile.Default()}).Load(parsed.Topology)
	})
}
