package history

import "bytes"

// NameInBody returns what a [Note] calls the message with this body, or "" if it goes by its message-id.
func NameInBody(body []byte) string {
	const longest = 24
	word, _, _ := bytes.Cut(body[:min(len(body), longest)], []byte(" "))
	return string(word)
}
