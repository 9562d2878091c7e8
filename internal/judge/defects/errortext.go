package defects

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/conform/conform/internal/amqp/wire"
)

// overErrorText is for a connection that closed with the code while the broker owed it an error that quotes these texts.
func overErrorText(code uint16, quoted []string) []suspicion {
	// An error's own words take up the rest of its 255 bytes.
	const long = 180
	var multiByte, isLong, isWide bool
	for _, text := range quoted {
		if utf8.RuneCountInString(text) != len(text) {
			multiByte, isLong = true, isLong || len(text) > long
			isWide = isWide || strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxLatin1 })
		}
	}
	if !multiByte {
		return nil
	}
	former, crashed := "error-text/short-multi-byte/connection-close-", code == wire.InternalError
	if isLong {
		former = "error-text/multi-byte/connection-close-"
	}
	return []suspicion{{when(crashed && isLong, LongErrorText), fmt.Sprint(former, code)}, {defect: when(crashed && isWide, WideErrorText)}}
}
