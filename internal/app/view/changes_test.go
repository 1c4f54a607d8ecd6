package view

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"countersign/web/templates"
)

// bracketed returns a value's text with brackets around what is marked.
func bracketed(v templates.Value) string {
	var text strings.Builder
	for _, p := range v.Passages {
		if p.Mark != "" && p.Text != "" {
			p.Text = "[" + p.Text + "]"
		}
		text.WriteString(p.Text)
	}
	return text.String()
}

func TestMarkChanges(t *testing.T) {
	long, unmark := strings.Repeat("Thank you for your order. ", 2000), strings.NewReplacer("[", "", "]", "")
	for _, want := range [][2]string{
		{"We refund [all] of it today.", "We refund [half] of it today."},
		{"We refund it today.", "We refund it today. [Kind regards]"},
		{"[Dear] Ada,\r\n" + long + "Pay [10] now. " + long + "[Bye]", "[Hi] Ada,\r\n" + long + "Pay [1000] now. " + long + "[Yours]"},
		{"明日[全]額を返金します", "明日[半]額を返金します"},
	} {
		was, is := templates.Value{Text: unmark.Replace(want[0])}, templates.Value{Text: unmark.Replace(want[1])}
		markChanges(&was, &is)
		assert.Equal(t, want, [2]string{bracketed(was), bracketed(is)})
	}
}

// numbered returns n words, of which every so many is changed.
func numbered(n, every int) templates.Value {
	var text strings.Builder
	for i := range n {
		if fmt.Fprint(&text, " w", i); i%every == 1 {
			text.WriteString("!")
		}
	}
	return templates.Value{Text: text.String()}
}

func TestTooManyChangesAreMarkedCoarselyAndNoneIsMissed(t *testing.T) {
	was, is := numbered(5000, 1), numbered(5000, 3)
	markChanges(&was, &is)
	assert.Equal(t, is.Text, strings.NewReplacer("[", "", "]", "").Replace(bracketed(is)))
	for _, p := range is.Passages {
		assert.False(t, p.Mark == "" && strings.Contains(p.Text, "!"), p.Text)
	}
}

func BenchmarkMarkChanges(b *testing.B) {
	for _, words := range []int{4000, 40000} {
		b.Run(fmt.Sprint(words), func(b *testing.B) {
			was, is := numbered(words, 1), numbered(words, 3)
			for b.Loop() {
				markChanges(&was, &is)
			}
		})
	}
}
