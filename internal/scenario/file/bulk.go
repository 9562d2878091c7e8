package file

import (
	"bytes"
	"fmt"

	"github.com/conform/conform/internal/scenario"
)

const maxCommas = 4_000_000

// checkBulk refuses a file of too many parts before the YAML parser spends hundreds of bytes on each.
func checkBulk(data []byte) error {
	var number, items, commas int
	for line := range bytes.Lines(data) {
		number++
		if bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("- ")) {
			items++
		}
		switch commas += unquotedCommas(line); {
		case items > scenario.MaxSteps:
			return &lineError{number, fmt.Sprintf("the file has more steps and other items of lists than the limit of %d", scenario.MaxSteps)}
		case commas > maxCommas:
			return &lineError{number, fmt.Sprintf("the file has more values within brackets than the limit of %d", maxCommas)}
		}
	}
	return nil
}

// unquotedCommas passes over those of bodies, which cost no more than other bytes.
func unquotedCommas(line []byte) (commas int) {
	var quote byte
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case quote == '"' && c == '\\':
			i++
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote == 0 && c == ',':
			commas++
		}
	}
	return commas
}
