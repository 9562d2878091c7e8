// Package rabbitconf reads the settings of a RabbitMQ node that a client can see: from rabbitmq.conf, from the
// RABBITMQ_DEFAULT_* variables, and from a scenario.
package rabbitconf

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/conform/conform/internal/text"
)

const maxFileSize = 1 << 20

// Setting is one key of rabbitmq.conf with its value.
type Setting struct {
	Key, Value string
	// Source says where it was given, for messages. They never show the value, which may be a password.
	Source string
}

var (
	// A value ends at a comment, unless it is in single quotes.
	assignment = regexp.MustCompile(`^([^\s\pZ=#]+)[\s\pZ]*=[\s\pZ]*(?:'(.*?)'|([^#]*?))[\s\pZ]*(?:#.*)?$`)
	lineEnd    = regexp.MustCompile(`\r\n?|\n`)
	variable   = regexp.MustCompile(`\$\((\w+)\)`)
)

// Read reads a rabbitmq.conf. An empty path gives no settings.
func Read(path string) ([]Setting, error) {
	if path == "" {
		return nil, nil
	}
	content, err := text.ReadFile(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	var settings []Setting
	for i, line := range lineEnd.Split(string(content), -1) {
		source := fmt.Sprintf("%s:%d", path, i+1)
		line = strings.TrimSpace(line)
		switch parts := assignment.FindStringSubmatch(line); {
		case line == "" || line[0] == '#':
		case parts != nil:
			settings = append(settings, Setting{lowered(parts[1]), parts[2] + parts[3], source})
		case strings.HasPrefix(line, "include "):
			return nil, fmt.Errorf("%s: include is not followed; join the files into one", source)
		case line[0] == '[' || line[0] == '%':
			return nil, fmt.Errorf(`%s: this looks like Erlang terms, as in advanced.config; give a rabbitmq.conf of "key = value" lines`, source)
		default:
			return nil, fmt.Errorf(`%s: the line is neither "key = value" nor a comment`, source)
		}
	}
	return settings, nil
}

// lowered puts a key in lower case, apart from the name of a user in it.
func lowered(key string) string {
	if list, user, _ := strings.Cut(key, "."); user != "" && strings.EqualFold(list, "loopback_users") {
		return "loopback_users." + user
	}
	return strings.ToLower(key)
}

// expanded replaces each $(NAME) in the value with that environment variable.
func (s Setting) expanded() (value string, err error) {
	value = variable.ReplaceAllStringFunc(s.Value, func(reference string) string {
		value, isSet := os.LookupEnv(reference[len("$(") : len(reference)-len(")")])
		if !isSet {
			err = fmt.Errorf("names the variable %s, which is not set", reference)
		}
		return value
	})
	return value, err
}

// Environment gives the settings of the RABBITMQ_DEFAULT_* variables, which override a file's.
func Environment() (settings []Setting) {
	for _, key := range []string{"default_user", "default_pass", "default_vhost"} {
		if name := "RABBITMQ_" + strings.ToUpper(key); os.Getenv(name) != "" {
			settings = append(settings, Setting{key, "$(" + name + ")", name})
		}
	}
	return settings
}
