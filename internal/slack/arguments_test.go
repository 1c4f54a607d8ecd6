package slack_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/policy"
	"countersign/internal/slack"
)

func snapshot(t *testing.T) *policy.Snapshot {
	cfg, err := config.Parse([]byte(`
tools:
  pay:
    parameters: {type: object, properties: {price: {type: object, properties: {cents: {type: integer}}}, to: {type: string, title: Payee}}}
    amount: {argument: price.cents, currency: EUR, minor_units: true}
    external: true
agents: {billing: {tools: [pay]}}
`), func(string) (string, bool) { return "", false })
	require.NoError(t, err)
	p, err := policy.New(cfg, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	return p
}

func TestEveryArgumentIsShownDigitForDigit(t *testing.T) {
	fields, why := slack.Arguments(snapshot(t), approval.Call{
		Tool: "pay", Amount: "1250", Currency: "EUR", MinorUnits: true, Request: &approval.Request{Unsent: []string{"memo"}},
		Arguments: `{"price":{"cents":1250},"to":"Zoë ❤️ 東京","id":12345678901234567890.10,"code":"007","n":"7","none":null,"word":"null",` +
			`"blank":"","tags":[],"lines":[{"ok":true},"a\n\nb"],"memo":{"a.b":"<&>"}}`,
	})
	require.Empty(t, why)
	var lines []string
	for _, f := range fields {
		lines = append(lines, f.String())
	}
	assert.Equal(t, []string{
		"Price › Cents: 1250 (12.50 EUR)", "Payee: Zoë ❤️ 東京", "ID: 12345678901234567890.10", "Code: 007", "N: “7”", "None: null", "Word: “null”",
		"Blank: “”", "Tags: []", "Lines › 1 › Ok: true", "Lines › 2: a\n\nb", "Memo (not sent) › a.b: <&>",
	}, lines)
}

func TestWhatSlackCannotShow(t *testing.T) {
	p := snapshot(t)
	whyNot := func(arguments string) slack.LinkOnly {
		c := approval.Call{Tool: "pay", Arguments: approval.Arguments(arguments)}
		fields, why := slack.Arguments(p, c)
		assert.Empty(t, fields)
		assert.ErrorContains(t, slack.Shows(p, c), string(why))
		return why
	}
	for _, text := range []string{
		`a\u202eb`, `a\u200bb`, `a\u00adb`, `a\u00a0b`, `a\u3164b`, `a\udb40\udc41`, `a\ud800`, `a\u0000`, `a\u2028b`,
		`a\tb`, `a\r\nb`, ` a`, `a `, `a\n`, ` 1`, `a  b`, `a\n b`, `a\n\n\nb`,
	} {
		assert.Equal(t, slack.HasHidden, whyNot(`{"to":"`+text+`"}`), text)
		assert.Equal(t, slack.HasHidden, whyNot(`{"deep":[{"`+text+`":1}]}`), "in a name: "+text)
	}
	for _, arguments := range []string{
		`{"":1}`, `{"a\nAmount":1}`, `{"To: boss@example.com. Ref":1}`, `{"Bcc (not sent)":1}`, `{"Price › Cents":1}`, `{"reply_to":1,"replyTo":2}`, `{"to":1,"payee":2}`,
	} {
		assert.Equal(t, slack.Ambiguous, whyNot(arguments), arguments)
	}
	for name, arguments := range map[string]string{
		"one value":     `{"to":"` + strings.Repeat("x", 3001) + `"}`,
		"once escaped":  `{"to":"` + strings.Repeat("&", 601) + `"}`,
		"in UTF-16":     `{"to":"` + strings.Repeat("😀", 1501) + `"}`,
		"a name":        `{"` + strings.Repeat("x", 151) + `":1}`,
		"in all":        `{"a":[` + strings.Repeat(`"`+strings.Repeat("x", 2900)+`",`, 3) + `1]}`,
		"many blocks":   `{"a":[` + strings.Repeat(`"x\ny",`, 13) + `1]}`,
		"many values":   `{"a":[` + strings.Repeat("1,", 1000) + `1]}`,
		"the very most": `{"a":[` + strings.Repeat("1,", approval.MaxArguments/2-8) + `1]}`,
	} {
		assert.Equal(t, slack.TooLong, whyNot(arguments), name)
	}
}
