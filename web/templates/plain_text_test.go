package templates_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"countersign/web/templates"
)

func TestPlainTextSaysWhatMarkdownShows(t *testing.T) {
	for markdown, want := range map[string]string{
		"": "",
		"I **refunded** `1,800` on _order_ [1001](https://example.com/a?b=1&c=\"2\").": "I refunded 1,800 on order 1001.",
		"# Orders\r\n\r\n- one\r\n- two!\r\n\r\n> quoted":                              "Orders. one. two! quoted.",
		"| Order | Paid |\n|---|--:|\n| 1001 | 9,800 |":                                "Order, Paid. 1001, 9,800.",
		"2 * 3 < 7 & <b>not bold</b> \\*":                                              "2 * 3 < 7 & <b>not bold</b> *.",
		"```go\nx := a<b\n```":                                                         "x := a<b.",
		"返金しました。":                                                                      "返金しました。",
	} {
		assert.Equal(t, want, templates.PlainText(markdown))
	}
}
