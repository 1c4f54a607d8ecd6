package api

import (
	"encoding/json"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/engine"
)

func missing(name string) error {
	return approval.Errorf(approval.BadRequest, "%s is missing.", name).At(name)
}

// identifier is a name or an id, which never has spaces around it.
func identifier(name string, into *string) field {
	return tidied(name, into, strings.TrimSpace)
}

func outcome(into *approval.Outcome) field { return tidied("outcome", into, word) }

func (a api) agent(into *string) field {
	return tidied("agent", into, a.Policy.Snapshot().Config.AgentNamed)
}

func tidied[T ~string](name string, into *T, tidy func(string) string) field {
	return field{name, func(value []byte) error {
		err := text(name, into).read(value)
		*into = T(tidy(string(*into)))
		return err
	}}
}

func toolChoice(into *approval.ToolChoice) field {
	return field{"tool_choice", func(value []byte) error {
		const kind = mustBe(`"auto", "none", "required" or {"tool": NAME}`)
		if value[0] == '{' {
			into.Mode = approval.ChoiceTool
			err := shape{"tool_choice", approval.BadRequest}.read(value, identifier("tool", &into.Tool))
			if err != nil || into.Tool == "" {
				return kind
			}
			return nil
		}
		err := tidied("tool_choice", &into.Mode, word).read(value)
		if m := into.Mode; err != nil || m != "" && m != approval.ChoiceAuto && m != approval.ChoiceNone && m != approval.ChoiceRequired {
			return kind
		}
		return nil
	}}
}

// stringMap is the caller's own, so its keys stay as they are.
func stringMap[M ~map[string]string](name string, into *M) field {
	return field{name, func(object []byte) error {
		*into = M{}
		return shape{name, approval.BadRequest}.each(object, approval.Clean, func(key string, value []byte) error {
			var s string
			if value[0] != '"' || json.Unmarshal(value, &s) != nil {
				return approval.Errorf(approval.BadRequest, "%s holds only strings, and %.60q is not one.", name, key).At(name)
			}
			(*into)[key] = approval.Clean(s)
			return nil
		})
	}}
}

// result is a string, or any other value as its JSON text.
func result(into *string) field {
	return field{"result", func(value []byte) error {
		if value[0] == '"' {
			return text("result", into).read(value)
		}
		*into = string(value)
		return nil
	}}
}

func decisions(into map[string]engine.NewReview) field {
	return field{"decisions", func(object []byte) error {
		return shape{"decisions", approval.InvalidDecisions}.each(object, strings.TrimSpace, func(id string, value []byte) (err error) {
			into[id], err = readDecision(value)
			return err
		})
	}}
}

func readDecision(value []byte) (d engine.NewReview, err error) {
	switch string(value) {
	case "true":
		d.Action = approval.Approve
	case "false":
		d.Action = approval.Reject
	default:
		err = shape{"A decision other than true or false", approval.InvalidDecisions}.read(value,
			text("action", &d.Action), verbatim("arguments", &d.Arguments), integer("revision", &d.Revision),
			text("reason", &d.Reason), text("note", &d.Note), standing(&d.Standing))
	}
	return d, err
}
