package tools

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/tools/mcp"
)

// outputOf returns the JSON of a reply's approval.Output, or nil if the result's text says it all.
func outputOf(reply mcp.Result, hidden secrets, limit int) json.RawMessage {
	b := outputBuilder{hidden: hidden.spellings(), room: limit, abridged: reply.Abridged}
	b.addContent(approval.Items(reply.Content))
	b.addStructured(reply.Structured)
	if !b.differs {
		b.Content = nil
	}
	if reply.Abridged {
		b.tooLarge = []string{"everything but the start of its text"}
	}
	if len(b.tooLarge) > 0 {
		b.LeftOut = fmt.Sprintf("The call ran: do not make it again. Its output is over the limit of %d MiB, so this is left out or cut: %s.",
			limit>>20, shorten(strings.Join(b.tooLarge, ", "), 1000))
	}
	if b.Content == nil && b.Structured == nil && b.LeftOut == "" {
		return nil
	}
	encoded, _ := approval.Marshal(b.Output) // all of it was read from JSON
	return encoded
}

// outputBuilder takes a reply's parts in their order, each if it still fits.
type outputBuilder struct {
	approval.Output
	hidden   secretSpellings
	room     int
	abridged bool     // any part may have lost its end
	differs  bool     // Content is more than the result's text
	tooLarge []string // the parts that did not fit
}

func (b *outputBuilder) addContent(items []json.RawMessage) {
	for i, raw := range items {
		if b.room <= 0 {
			b.tooLarge = append(b.tooLarge, fmt.Sprintf("items %d to %d", i+1, len(items)))
			break
		}
		clean, fits := b.take(raw)
		if !fits {
			b.tooLarge, b.differs = append(b.tooLarge, fmt.Sprint("item ", i+1)), true
		}
		if item, ok := readItem(clean); ok {
			b.Content = append(b.Content, item)
		} else {
			b.addText(describeItem(raw))
		}
	}
	if slices.ContainsFunc(b.Content, func(item approval.Item) bool { return !item.IsText() || item.Annotations != nil }) {
		b.differs = true
	} else {
		b.joinTexts()
	}
}

// joinTexts makes plain texts one, as they are in the result: clients read only the first.
func (b *outputBuilder) joinTexts() {
	var texts []string
	for _, item := range b.Content {
		texts = append(texts, *item.Text)
	}
	text := strings.Join(texts, "\n")
	b.Content = []approval.Item{approval.TextItem(text)}
	b.differs = b.differs || len(text) > approval.MaxResult
}

func (b *outputBuilder) addStructured(raw json.RawMessage) {
	if !approval.Present(raw) {
		return
	}
	switch clean, fits := b.take(raw); {
	case !fits:
		b.tooLarge = append(b.tooLarge, "structuredContent")
	case bytes.HasPrefix(clean, []byte("{")):
		b.Structured = withoutNotice(clean)
	case clean != nil: // most revisions of the protocol allow only an object
		b.Content = append(b.Content, approval.TextItem(string(clean)))
		b.differs = b.differs || len(clean) > approval.MaxResult
	default:
		b.addText(string(raw))
	}
}

// take gives a part its room. It returns nil for one that does not fit, or that clients could not read.
func (b *outputBuilder) take(raw json.RawMessage) (clean json.RawMessage, fits bool) {
	if b.abridged || len(raw) > b.room {
		return nil, false
	}
	if clean = b.hidden.cleanJSON(raw); len(clean) > b.room {
		return nil, false
	}
	b.room -= len(clean)
	return clean, true
}

// addText adds what stands in for an item, or the start of that.
func (b *outputBuilder) addText(text string) {
	const framing, shortest = len(`{"type":"text","text":""},`), 200
	text = b.hidden.hide(text)
	if most := min(max(b.room, shortest), approval.MaxResult); len(text) > most {
		text = approval.Prefix(text, most) + "\n[The output was cut here.]"
	}
	b.room -= framing + len(text)
	b.Content = append(b.Content, approval.TextItem(text))
}

// withoutNotice keeps a tool from speaking as the gateway.
func withoutNotice(object json.RawMessage) json.RawMessage {
	isNotice := func(f approval.Field) bool { return f.Name == approval.NoticeMember }
	if !bytes.Contains(object, []byte(approval.NoticeMember)) {
		return object
	}
	return approval.Object(slices.DeleteFunc(approval.Arguments(object).Fields(), isNotice))
}
