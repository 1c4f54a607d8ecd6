package slack

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/money"
	"countersign/internal/policy"
	"countersign/internal/tools"
)

// The arguments' share of a message. Slack takes 50 blocks, and about 13,000 characters in all.
const (
	maxArgumentBlocks = 24
	maxArgumentBytes  = 8000 // as they are sent
)

// LinkOnly is why a message has only the link. It is empty for one that shows the call.
type LinkOnly string

// The reasons.
const (
	PageOnly   LinkOnly = "Its rule has it decided on its page only."
	HasWarning LinkOnly = "It carries a warning, which you need to read on its page."
	TooLong    LinkOnly = "Its arguments are too long to show here whole."
	Ambiguous  LinkOnly = "The names of its arguments could be misread here."
	HasHidden  LinkOnly = "Its arguments hold characters that Slack would hide or change."
)

// Arguments returns every argument of a call, or why Slack cannot be trusted to show the call.
func Arguments(p *policy.Snapshot, c approval.Call) ([]Field, LinkOnly) {
	switch _, warnings := approval.SplitWarnings(c.Reason); {
	case p.Rules.PageOnly(c):
		return nil, PageOnly
	case warnings != "":
		return nil, HasWarning
	case len(c.Arguments) > 3*maxArgumentBytes: // however they are escaped
		return nil, TooLong
	}
	a := arguments{call: c, tool: p.Tools.Settings(c.Tool), labels: map[string]bool{}}
	if why := a.addAll(nil, "", json.RawMessage(c.Arguments)); why != "" {
		return nil, why
	}
	if !fit(a.fields) {
		return nil, TooLong
	}
	return a.fields, ""
}

// Shows refuses a decision in Slack on a call whose message would have only the link.
func Shows(p *policy.Snapshot, c approval.Call) error {
	if _, why := Arguments(p, c); why != "" {
		return approval.Errorf(approval.Conflict, "This call cannot be decided in Slack. %s", why)
	}
	return nil
}

type arguments struct {
	call   approval.Call
	tool   *tools.Tool
	fields []Field
	labels map[string]bool
}

// addAll adds a field for each value inside an object or a list, however deep. It stops at the first that cannot be shown.
func (a *arguments) addAll(at approval.Path, outer string, container json.RawMessage) LinkOnly {
	for _, member := range approval.Children(container) {
		path := append(slices.Clip(at), member.Name)
		label := a.tool.PathLabel(outer, path, container[0] == '[')
		if r := a.call.Request; len(at) == 0 && r != nil && slices.Contains(r.Unsent, member.Name) {
			label += " (not sent)"
		}
		if why := a.add(path, label, member.Value); why != "" {
			return why
		}
	}
	return ""
}

// likeLabelSyntax finds in a name what our labels use themselves: a colon after the name, › for nesting, and "(not sent)".
var likeLabelSyntax = regexp.MustCompile(`^$|:\s|[›(\n]`)

func (a *arguments) add(path approval.Path, label string, value json.RawMessage) LinkOnly {
	switch {
	case length(label) > maxHeader || len(a.fields) == maxArgumentBlocks*maxFields:
		return TooLong
	case wouldChange(path[len(path)-1]):
		return HasHidden
	case likeLabelSyntax.MatchString(path[len(path)-1]) || a.labels[label]:
		return Ambiguous
	}
	a.labels[label] = true
	if approval.IsContainer(value) && len(approval.Children(value)) > 0 {
		return a.addAll(path, label, value)
	}
	f := Field{label, a.value(path, value)}
	if wouldChange(f.Label) || wouldChange(f.Value) {
		return HasHidden
	}
	a.fields = append(a.fields, f)
	return ""
}

// value keeps every digit and character. Text that could be taken for a number, null or nothing is in quotes.
func (a *arguments) value(path approval.Path, value json.RawMessage) string {
	c, text := a.call, approval.PlainText(value)
	switch isAmount := c.Currency != "" && slices.Equal(path, a.tool.AmountPath) && a.tool.AmountOf(c.Arguments) != ""; {
	case isAmount && c.MinorUnits:
		return text + " (" + money.Of(c).Format(approval.Amount(text)) + ")"
	case isAmount:
		return text + " " + c.Currency
	case value[0] != '"':
		return string(value)
	case text == "" || json.Valid([]byte(text)) && !wouldChange(text):
		return "“" + text + "”"
	}
	return text
}

// wouldChange finds what is invisible, what could not be decoded, and space that a client may trim or collapse.
func wouldChange(text string) bool {
	holds := func(part string) bool { return strings.Contains(text, part) }
	return approval.IndexUnseen(text) < len(text) || text != strings.TrimSpace(text) ||
		slices.ContainsFunc([]string{"\ufffd", "\t", "  ", " \n", "\n ", "\n\n\n"}, holds)
}

func fit(fields []Field) bool {
	if slices.ContainsFunc(fields, func(f Field) bool { return length(f.Value) > maxSection }) {
		return false
	}
	blocks := layOut(fields)
	sent, err := json.Marshal(blocks)
	return err == nil && len(blocks) <= maxArgumentBlocks && len(sent) <= maxArgumentBytes
}
