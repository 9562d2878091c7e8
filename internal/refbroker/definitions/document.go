package definitions

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// document is a file cut into entries, each of which is decoded only when its turn comes.
type document struct {
	data []byte
	// entries lists the objects of each section.
	entries map[string][]span
	// header holds the top-level keys that are not sections.
	header map[string]any
	count  int
}

type span struct{ start, end int64 }

func split(data []byte) (*document, error) {
	d := &document{data: data, entries: map[string][]span{}, header: map[string]any{}}
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, errors.New("the file is empty")
	}
	if !utf8.Valid(data) {
		return nil, errors.New("the file is not UTF-8")
	}
	// Checking the whole first gives a syntax error its true offset, which a Decoder does not.
	var syntax *json.SyntaxError
	if err := json.Unmarshal(data, &struct{}{}); errors.As(err, &syntax) {
		return nil, d.errorAt(syntax.Offset-1, fmt.Errorf("not JSON: %w", err))
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	if token, _ := decoder.Token(); token != json.Delim('{') {
		return nil, errors.New(`a definitions export is a JSON object, with keys such as "queues"`)
	}
	for decoder.More() {
		if err := d.readKey(decoder); err != nil {
			return nil, d.errorAt(decoder.InputOffset(), err)
		}
	}
	return d, nil
}

func (d *document) readKey(decoder *json.Decoder) error {
	token, err := decoder.Token()
	if err != nil {
		return err
	}
	key := strings.ToLower(fmt.Sprint(token))
	if slices.ContainsFunc(sections, func(s section) bool { return s.key == key }) {
		return d.readSection(decoder, key)
	}
	value, err := d.skipValue(decoder)
	if err != nil {
		return err
	}
	var decoded any
	err = d.decode(value, &decoded)
	d.header[key] = decoded
	return err
}

func (d *document) readSection(decoder *json.Decoder, key string) error {
	switch token, _ := decoder.Token(); token {
	case nil:
		return nil
	case json.Delim('['):
	default:
		return fmt.Errorf("%q must be a list", key)
	}
	for decoder.More() {
		entry, err := d.skipValue(decoder)
		if err != nil {
			return err
		}
		if d.data[entry.start] != '{' {
			return fmt.Errorf("each entry of %q must be an object", key)
		}
		d.entries[key] = append(d.entries[key], entry)
	}
	_, err := decoder.Token()
	return err
}

func (d *document) skipValue(decoder *json.Decoder) (span, error) {
	var raw json.RawMessage
	if err := decoder.Decode(&raw); err != nil {
		return span{}, err
	}
	if len(raw) > maxEntrySize {
		return span{}, fmt.Errorf("an entry is larger than the limit of %d bytes", maxEntrySize)
	}
	if d.count++; d.count > maxEntries {
		return span{}, fmt.Errorf("the file has more than the limit of %d entries", maxEntries)
	}
	end := decoder.InputOffset()
	return span{end - int64(len(raw)), end}, nil
}

func (d *document) decode(at span, into any) error {
	decoder := json.NewDecoder(io.NewSectionReader(bytes.NewReader(d.data), at.start, at.end-at.start))
	decoder.UseNumber()
	return decoder.Decode(into)
}

func (d *document) errorAt(offset int64, err error) error {
	return fmt.Errorf("line %d: %w", 1+bytes.Count(d.data[:max(offset, 0)], []byte("\n")), err)
}
