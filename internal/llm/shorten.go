package llm

import (
	"math"
	"slices"
	"sort"
	"strings"

	"countersign/internal/approval"
)

// Sizes, in estimated tokens.
const (
	defaultRoom = 1_000_000 // where the window is not known; about 3 MB
	shortResult = 256       // an earlier turn is left out rather than its results cut below this
	shortest    = 64        // no text is cut below this
)

// What the model reads in place of what it is not sent.
const (
	turnsNotice  = "[Earlier messages were left out, to fit the context window.]\n\n"
	cutArguments = `{"note":"The arguments were left out, to fit the context window."}`
)

// shorten returns messages of at most room tokens, and whether it could. It
// cuts long results first, then leaves out the oldest turns. The latest turn
// keeps half the room for its results, and loses its words last.
func shorten(messages []Message, room int) ([]Message, bool) {
	if size(messages, whole) <= room {
		return messages, true
	}
	turns := splitTurns(messages)
	latest := turns[len(turns)-1]
	room -= estimate(turnsNotice)
	reserved := min(size(latest, whole), max(room/2, size(latest, shortResult)))

	left, first := room-reserved, len(turns)-1
	for ; first > 0; first-- {
		if left -= size(turns[first-1], shortResult); left < 0 {
			break
		}
	}
	earlier := cutResults(slices.Concat(turns[first:len(turns)-1]...), room-reserved)

	room -= size(earlier, whole)
	if size(latest, shortest) <= room {
		latest = cutResults(latest, room)
	} else {
		latest = cutEverything(latest, room)
	}
	kept := slices.Concat(earlier, latest)
	if first > 0 {
		kept[0].Text = turnsNotice + kept[0].Text
	}
	return kept, size(latest, whole) <= room
}

// splitTurns begins a turn at each message that is not the assistant's.
func splitTurns(messages []Message) (turns [][]Message) {
	start := 0
	for i, m := range messages {
		if i > 0 && !m.Assistant {
			turns, start = append(turns, messages[start:i]), i
		}
	}
	return append(turns, messages[start:])
}

// whole is a limit that cuts nothing.
const whole = math.MaxInt

// size estimates messages as they would be with each result cut to limit.
func size(messages []Message, limit int) (sum int) {
	for _, m := range messages {
		written := estimate(m.Text)
		if m.Update {
			written = min(written, limit)
		}
		for _, c := range m.Calls {
			written += estimate(c.Name) + estimate(c.Arguments)
			sum += 3*framing + min(estimate(c.Result.Text), limit)
		}
		sum += 3*framing + max(written, estimate(m.Native))
	}
	return sum
}

// cutResults cuts the longest results to one length, the greatest that fits.
func cutResults(messages []Message, room int) []Message {
	messages = clone(messages)
	var results []*string
	for i := range messages {
		results = append(results, messages[i].results()...)
	}
	cutLongest(results, room-size(messages, 0))
	return messages
}

// cutEverything gives up reasoning, and also cuts what the user and the model wrote.
func cutEverything(messages []Message, room int) []Message {
	messages = neutral(clone(messages))
	var texts []*string
	for i, m := range messages {
		texts = append(texts, &messages[i].Text)
		for j := range m.Calls {
			texts = append(texts, &m.Calls[j].Arguments, &m.Calls[j].Result.Text)
		}
	}
	fixed := size(messages, whole)
	for _, text := range texts {
		fixed -= estimate(*text)
	}
	cutLongest(texts, room-fixed)
	for _, m := range messages {
		for j, c := range m.Calls {
			if strings.HasSuffix(c.Arguments, approval.ShortenedNotice) {
				m.Calls[j].Arguments = cutArguments
			}
		}
	}
	return messages
}

// cutLongest cuts texts until together they fit, or none is longer than shortest.
func cutLongest(texts []*string, room int) {
	sizes := make([]int, len(texts))
	for i, text := range texts {
		sizes[i] = estimate(*text)
	}
	tooMuch := sort.Search(max(room, 0)+1, func(limit int) bool {
		sum := 0
		for _, n := range sizes {
			sum += min(n, limit)
		}
		return sum > room
	})
	for _, text := range texts {
		*text = cut(*text, max(tooMuch-1, shortest))
	}
}

// cut keeps the start of a text, with a notice, in at most limit tokens.
func cut(text string, limit int) string {
	if estimate(text) <= limit {
		return text
	}
	end := 0
	for left := (limit - estimate(approval.ShortenedNotice)) * sixths; weight(text[end]) <= left; end++ {
		left -= weight(text[end])
	}
	return approval.Prefix(text, end) + approval.ShortenedNotice
}

// results returns the texts of a message that hold what tools said.
func (m *Message) results() (texts []*string) {
	if m.Update {
		texts = append(texts, &m.Text)
	}
	for i := range m.Calls {
		texts = append(texts, &m.Calls[i].Result.Text)
	}
	return texts
}

func clone(messages []Message) []Message {
	messages = slices.Clone(messages)
	for i := range messages {
		messages[i].Calls = slices.Clone(messages[i].Calls)
	}
	return messages
}
