package approval_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
)

// released is Canonical as it was when the first fingerprints were stored.
func released(t *testing.T, text string) string {
	dec := json.NewDecoder(strings.NewReader(text))
	dec.UseNumber()
	var v any
	if dec.Decode(&v) != nil {
		return text
	}
	out, err := approval.Marshal(releasedNumbers(v))
	require.NoError(t, err)
	return string(out)
}

func releasedNumbers(v any) any {
	switch v := v.(type) {
	case json.Number:
		if d, err := decimal.NewFromString(string(v)); err == nil && -400 <= d.Exponent() && d.Exponent() <= 400 {
			return json.Number(d.String())
		}
	case []any:
		for i := range v {
			v[i] = releasedNumbers(v[i])
		}
	case map[string]any:
		for k := range v {
			v[k] = releasedNumbers(v[k])
		}
	}
	return v
}

// author writes JSON in every spelling.
type author struct{ *rand.Rand }

func (a author) oneOf(choices ...string) string { return choices[a.IntN(len(choices))] }

func (a author) some(most int, between string, write func() string) string {
	parts := make([]string, a.IntN(most+1))
	for i := range parts {
		parts[i] = write()
	}
	return strings.Join(parts, between)
}

func (a author) space() string { return a.oneOf("", "", "", " ", "\n\t\r ") }

func (a author) number() string {
	digits := func() string { return a.some(a.IntN(25), "", func() string { return a.oneOf("0", "0", "1", "9") }) }
	exponent := a.oneOf("e", "E") + a.oneOf("", "+", "-") + a.oneOf("0", "1", "007", "25", "399", "400", "401", "410", "2147483647", "2147483648", "99999999999999999999")
	return a.oneOf("", "-") + a.oneOf("0", "7"+digits()) + a.oneOf("", ".0"+digits(), ".5"+digits(), "."+strings.Repeat("0", 399)+digits()) + a.oneOf("", exponent)
}

func (a author) text() string {
	return a.space() + `"` + a.some(2, "", func() string {
		return a.oneOf("a", "b", "A", `\u0061`, `\"`, `\\`, `\/`, `\n`, `\b`, `\u0000`, "\x7f", "<&>", "]}", "[{", ",:", " ", "é", `\u00e9`,
			"\u2028", `\u2029`, "😀", `\ud83d\ude00`, `\ud83d`, "\uFFFD", "\xff", "\xe2\x80")
	}) + `"` + a.space()
}

func (a author) value(levels int) string {
	inner := func() string { return a.value(levels - 1) }
	switch kind := a.IntN(6); {
	case kind < 2 && levels > 0:
		return a.space() + "{" + a.some(5, ",", func() string { return a.text() + ":" + inner() }) + a.space() + "}" + a.space()
	case kind < 3 && levels > 0:
		return a.space() + "[" + a.some(4, ",", inner) + a.space() + "]" + a.space()
	case kind < 4:
		return a.space() + a.number() + a.space()
	case kind < 5:
		return a.text()
	}
	return a.oneOf("true", "false", "null")
}

// samples are the same on every run. One in four is cut short or goes on.
func samples(visit func(text string)) {
	a := author{rand.New(rand.NewPCG(1, 2))}
	for range 20_000 {
		switch text := a.value(3); a.IntN(8) {
		case 0:
			visit(text[:a.IntN(len(text))])
		case 1:
			visit(text + a.oneOf("x", "}", " 1", `{"a":1}`))
		default:
			visit(text)
		}
	}
}

func TestCanonicalIsAsReleased(t *testing.T) {
	samples(func(text string) {
		require.Equal(t, released(t, text), approval.Arguments(text).Canonical(), "of %q", text)
	})
}

func TestFieldsAndItemsAreWhatTheStandardReaderFinds(t *testing.T) {
	samples(func(text string) {
		var object map[string]json.RawMessage
		if json.Unmarshal([]byte(text), &object) != nil || object == nil {
			object = map[string]json.RawMessage{}
		}
		fields := map[string]json.RawMessage{}
		for _, f := range approval.Arguments(text).Fields() {
			fields[f.Name] = f.Value
		}
		require.Equal(t, object, fields, "of %q", text)

		var array []json.RawMessage
		if json.Unmarshal([]byte(text), &array) != nil || len(array) == 0 {
			array = nil
		}
		require.Equal(t, array, approval.Items([]byte(text)), "of %q", text)
	})
}

func TestTheSmallestExponentIsNotWrittenOut(t *testing.T) {
	require.Equal(t, "1e-2147483648", approval.Canonical([]byte("1e-2147483648")))
}

func BenchmarkCanonical(b *testing.B) {
	for _, item := range []string{`0`, `0.10`, `1e308`, `{"b":0,"a":0}`, `"\n"`} {
		array := bytes.Repeat([]byte(item+","), 250<<10/(len(item)+1))
		args := approval.Arguments(fmt.Sprintf(`{"items":[%s0]}`, array))
		b.Run(item, func(b *testing.B) {
			for b.Loop() {
				args.Canonical()
			}
		})
	}
}
