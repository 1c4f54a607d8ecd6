package wire

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"countersign/internal/approval"
	"countersign/internal/llm"
)

// IDs says what a wire format needs of call ids.
type IDs int

// The needs.
const (
	AnyIDs          IDs = iota // results are matched by position
	UniqueInStep               // and present
	UniqueInRequest            // and present
	MadeUp                     // nine letters and digits, as Mistral insists
)

// noAnswer stands in for the assistant where a turn ended without it. It
// claims nothing, and is ordinary speech: small models repeat a remark in brackets.
const noAnswer = "I see."

var portableID = regexp.MustCompile(`^[A-Za-z0-9_-]{1,40}$`)

// History returns messages that no provider refuses, whatever a model once
// wrote and however a turn ended: turns that alternate, no empty text or step,
// valid names, objects for arguments, and ids as the wire needs them. A message
// comes out the same in every later request, which signatures and prompt caches rely on.
func History(messages []llm.Message, ids IDs) []llm.Message {
	history := make([]llm.Message, 0, len(messages))
	names := idGiver{need: ids, seen: map[string]bool{}}
	for _, m := range messages {
		if Blank(m.Text) {
			m.Text = ""
		}
		if m.Text == "" && len(m.Calls) == 0 {
			if m.Assistant {
				continue
			}
			m.Text = "(empty message)"
		}
		if !m.Assistant && len(history) > 0 && !isAnswer(history[len(history)-1]) {
			history = append(history, llm.Message{Assistant: true, Text: noAnswer})
		}
		m.Calls = slices.Clone(m.Calls)
		for i := range m.Calls {
			repair(&m.Calls[i])
		}
		names.give(m)
		history = append(history, m)
	}
	return history
}

func isAnswer(m llm.Message) bool { return m.Assistant && len(m.Calls) == 0 }

// idGiver replaces the ids that a format would refuse.
type idGiver struct {
	need IDs
	seen map[string]bool
	made int
}

func (g *idGiver) give(step llm.Message) {
	switch g.need {
	case AnyIDs:
		return
	case UniqueInStep:
		clear(g.seen)
	}
	for i, call := range step.Calls {
		id := call.ProviderID
		foreign := len(step.Native) == 0 && !portableID.MatchString(id)
		if g.need == MadeUp || foreign {
			id = ""
		}
		for id == "" || g.seen[id] {
			g.made++
			id = fmt.Sprintf("made%05d", g.made)
		}
		step.Calls[i].ProviderID, g.seen[id] = id, true
	}
}

func repair(call *llm.Call) {
	call.Name = llm.ToolName(call.Name)
	if !approval.Arguments(call.Arguments).IsObject() {
		call.Arguments = "{}" // the result says what was wrong with them
	}
	if Blank(call.Result.Text) {
		call.Result.Text = "(no output)"
	}
}

// Stored returns the items of a step's native form, for the formats where that is a list.
func Stored(m llm.Message) ([]Object, error) {
	var items []Object
	if err := json.Unmarshal(m.Native, &items); err != nil {
		return nil, llm.Fail(llm.ReplayRefused, "stored step: "+err.Error())
	}
	return items, nil
}

// EachCall pairs a stored step's calls with their repaired forms, in order.
func EachCall(items []Object, calls []llm.Call, isCall func(Object) bool, pair func(Object, llm.Call) error) error {
	stored := slices.DeleteFunc(slices.Clone(items), func(item Object) bool { return !isCall(item) })
	if len(stored) != len(calls) {
		return llm.Fail(llm.ReplayRefused, fmt.Sprintf("stored step has %d calls, not %d", len(stored), len(calls)))
	}
	for i, item := range stored {
		if err := pair(item, calls[i]); err != nil {
			return err
		}
	}
	return nil
}
