package tools

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/shopspring/decimal"

	"countersign/internal/approval"
)

const byteOrderMark = "\uFEFF"

// reader decodes JSON, and refuses what two programs could read differently.
type reader struct {
	text   string
	dec    *json.Decoder
	strict bool // also refuses inexact numbers, and keys that differ only by case
}

// readObject returns the compacted text of one JSON object, and its value.
func readObject(text string, strict bool) (string, map[string]any, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, byteOrderMark))
	if !strings.HasPrefix(text, "{") {
		return "", nil, place{}.refuse(`must be one JSON object, such as {"name": "value"}`)
	}
	r := reader{text: text, dec: json.NewDecoder(strings.NewReader(text)), strict: strict}
	r.dec.UseNumber()
	value, err := r.value(make(place, 0, approval.MaxDepth))
	if err != nil {
		return "", nil, err
	}
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(text)) != nil {
		return "", nil, place{}.refuse("must be one JSON object, with nothing after it")
	}
	object, _ := value.(map[string]any)
	return compact.String(), object, nil
}

func (r reader) value(at place) (any, error) {
	token, err := r.token(at)
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case json.Delim:
		if len(at) >= approval.MaxDepth {
			return nil, at[:1].refuse("is nested too deeply: the limit is %d levels", approval.MaxDepth)
		}
		if token == '{' {
			return r.object(at)
		}
		return r.array(at)
	case json.Number:
		if r.strict && !exact(string(token)) {
			return nil, at.refuse("is a number that cannot be read exactly: use a 64-bit integer, or at most 15 significant digits and an ordinary size")
		}
	}
	return token, nil
}

func (r reader) object(at place) (map[string]any, error) {
	object, spellings := map[string]any{}, map[string]string{}
	for r.dec.More() {
		token, err := r.token(at)
		if err != nil {
			return nil, err
		}
		key, _ := token.(string)
		here, folded := append(at, key), fold(key)
		if _, repeated := object[key]; repeated {
			return nil, here.refuse("is given twice")
		}
		if other, ok := spellings[folded]; ok && r.strict {
			return nil, here.refuse("differs only by letter case from %s; give one of them", quote(other))
		}
		spellings[folded] = key
		if object[key], err = r.value(here); err != nil {
			return nil, err
		}
	}
	_, err := r.token(at)
	return object, err
}

func (r reader) array(at place) ([]any, error) {
	array := []any{}
	for r.dec.More() {
		item, err := r.value(append(at, strconv.Itoa(len(array))))
		if err != nil {
			return nil, err
		}
		array = append(array, item)
	}
	_, err := r.token(at)
	return array, err
}

func (r reader) token(at place) (json.Token, error) {
	start := r.dec.InputOffset()
	token, err := r.dec.Token()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, place{}.refuse("are not valid JSON: the text ends too early")
	}
	if err != nil {
		return nil, place{}.refuse("are not valid JSON: %v, near byte %d", err, start)
	}
	// The decoder quietly puts U+FFFD for what is not text.
	if text, ok := token.(string); ok && strings.ContainsRune(text, utf8.RuneError) && !wellFormed(r.text[start:r.dec.InputOffset()]) {
		return nil, at.refuse(`must be valid Unicode: UTF-8, with no half of a \u surrogate pair`)
	}
	return token, nil
}

// escapes matches a surrogate pair, half of one (its only match of six bytes), or the start of any other escape.
var escapes = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\ud[89a-f]..|\\.`)

func wellFormed(literal string) bool {
	lone := func(escape string) bool { return len(escape) == len(`\ud800`) }
	return utf8.ValidString(literal) && !slices.ContainsFunc(escapes.FindAllString(literal, -1), lone)
}

// maxDigits bounds a number's length and exponent, beyond any double's, so
// that exact arithmetic on 0e999999999 cannot fill memory.
const maxDigits = 400

// exact reports whether the rules, which have int64 and float64, read the number as written.
func exact(number string) bool {
	if _, err := strconv.ParseInt(number, 10, 64); err == nil {
		return true
	}
	nearest, err := strconv.ParseFloat(number, 64)
	if err != nil || len(number) > maxDigits {
		return false
	}
	written, err := decimal.NewFromString(number)
	if err != nil || written.Exponent() > maxDigits || written.Exponent() < -maxDigits {
		return false
	}
	printed, err := decimal.NewFromString(strconv.FormatFloat(nearest, 'e', -1, 64))
	return err == nil && written.Equal(printed)
}

// fold is equal for names that some decoder takes as the same, ſ and s or K and k included.
func fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }
