package templates

import (
	"context"
	"fmt"
	"html"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/a-h/templ"

	"countersign/internal/approval"
)

// Verbatim shows untrusted text whole, with its line breaks. A character that
// would be invisible, or change the order of others, is shown by its number instead.
func Verbatim(text string) templ.Component { return passages([]Passage{{Text: text}}) }

// passages is Verbatim for a text in which some parts are marked.
func passages(parts []Passage) templ.Component {
	return templ.ComponentFunc(func(_ context.Context, w io.Writer) error {
		var out strings.Builder
		for _, part := range parts {
			text := markUnseen(strings.ReplaceAll(part.Text, "\r\n", "\n"))
			if part.Mark != "" && text != "" {
				text = fmt.Sprintf("<%s>%s</%[1]s>", part.Mark, text)
			}
			out.WriteString(text)
		}
		_, err := io.WriteString(w, `<span class="verbatim">`+out.String()+`</span>`)
		return err
	})
}

func markUnseen(text string) string {
	var out strings.Builder
	for {
		at := approval.IndexUnseen(text)
		out.WriteString(html.EscapeString(text[:at]))
		if at == len(text) {
			return out.String()
		}
		r, size := utf8.DecodeRuneInString(text[at:])
		rest := strings.TrimLeft(text[at:], string(r))
		fmt.Fprintf(&out, `<mark class="unseen" title="Invisible character">U+%04X`, r)
		if times := (len(text) - at - len(rest)) / size; times > 1 {
			fmt.Fprintf(&out, " ×%d", times)
		}
		out.WriteString(`</mark>`)
		text = rest
	}
}
