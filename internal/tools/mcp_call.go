package tools

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/tools/mcp"
)

// The keys in a call's _meta.
const (
	metaKey       = "countersign/idempotency-key"
	metaRequester = "countersign/requester"
)

// mcpTool is a tool of an MCP server, as that last listed it.
type mcpTool struct {
	server  *server
	listed  mcp.Tool
	mirrors []mcp.Mirror

	outputSchema func() *OutputSchema // compiled when the gateway first asks
}

func (t *mcpTool) call(ctx context.Context, c approval.Call) Result {
	s := t.server
	// The second round is for a link found dead before anything was sent on it.
	for range 2 {
		l := s.acquire(ctx)
		if l == nil {
			break
		}
		answer, err := l.call(ctx, mcp.Call{
			Name: t.listed.Name, Arguments: c.Arguments, Mirrors: t.mirrors,
			Meta: map[string]string{metaKey: c.ID, metaRequester: c.Requester},
		})
		if !errors.Is(err, mcp.ErrNotSent) {
			hidden := s.allSecrets()
			result := t.judge(hidden.hideStructured(answer), err)
			if result.Outcome != approval.Succeeded {
				hidden = hidden.with(s.cfg.Headers, s.cfg.URL)
				result.Text = hidden.hide(result.Text)
			}
			// Only the gateway passes an output on, and it has no call of a conversation.
			if c.ConversationID == "" && err == nil && !answer.NeedsInput() && result.Outcome.Conclusive() {
				result.Output = outputOf(answer, hidden, approval.MaxOutput)
			}
			return result
		}
		if ctx.Err() != nil {
			return notSent(cause(ctx.Err()))
		}
		s.drop(l, mcp.ErrLost)
	}
	return notSent(fmt.Sprintf("the MCP server %q is down", s.name))
}

func (l *link) call(ctx context.Context, call mcp.Call) (mcp.Result, error) {
	if !l.calls.TryRLock() {
		return mcp.Result{}, mcp.ErrNotSent
	}
	defer l.calls.RUnlock()
	if !l.session.Remembered(ctx) {
		return mcp.Result{}, mcp.ErrNotSent
	}
	result, err := l.session.Call(ctx, call)
	if err != nil {
		l.session.SignalChange() // listing again finds out whether the server, or the tool, is gone
	}
	return result, err
}

// judge gives the outcome of a call that was sent.
func (t *mcpTool) judge(answer mcp.Result, err error) Result {
	if err != nil {
		return t.judgeError(err)
	}
	switch text := resultText(answer); {
	case answer.NeedsInput():
		return Result{Outcome: approval.Failed, Text: "The tool asked for more input, which cannot be given to a call that has passed the gate."}
	case answer.IsError && t.failedAfterRunning(text):
		return mayHaveRun(text)
	case answer.IsError:
		return Result{Outcome: approval.Failed, Text: cmp.Or(text, "The tool reported an error, and gave no detail.")}
	default:
		return Result{Outcome: approval.Succeeded, Text: text}
	}
}

func (t *mcpTool) judgeError(err error) Result {
	own, _ := errors.AsType[*mcp.Error](err)
	status, _ := errors.AsType[*mcp.StatusError](err)
	switch {
	case own != nil && t.failedAfterRunning(own.Error()):
		return mayHaveRun(own.Error())
	case own != nil && own.IsRefusal():
		return Result{Outcome: approval.Failed, Text: "The MCP server refused the call: " + own.Error()}
	case own != nil && status != nil:
		return refusedWith(status.Status, own.Error(), status.Header)
	case status != nil:
		text, _ := readBody(bytes.NewReader(status.Body), status.Header.Get("Content-Type"), int64(len(status.Body))) // it is in memory
		return refusedWith(status.Status, text, status.Header)
	case own != nil: // like an HTTP 500, it does not say how far the tool got
		return unanswered("the MCP server reported an error of its own: " + strings.TrimSuffix(own.Error(), "."))
	default:
		return unanswered(cause(err))
	}
}

func mayHaveRun(words string) Result {
	return unanswered("the MCP server reported an error that can follow the tool's work: " + strings.TrimSuffix(words, "."))
}

// badOutput matches what the SDKs say when a tool has returned something that its output schema refuses.
var badOutput = regexp.MustCompile(`(?i)output (failed )?validation|validating tool output|structured ?content|` +
	`(match|conform to|has|against) (an|the|its)( tool's)? output ?schema|validation errors? for \w+Output\b`)

// failedAfterRunning goes by the words, since the protocol has no code for it.
func (t *mcpTool) failedAfterRunning(words string) bool {
	words = approval.Prefix(words, 4<<10)
	// Python's SDK says only this of bad output or a crash. Its first version names the output's model.
	rest, fromPython := strings.CutPrefix(words, "Error executing tool "+t.listed.Name)
	heading, _, _ := strings.Cut(rest, "\n")
	model := approval.PlainText(approval.Arguments(t.listed.OutputSchema).Get("title"))
	return badOutput.MatchString(words) ||
		fromPython && (rest == "" || model != "" && strings.Contains(heading, "validation error") && strings.HasSuffix(heading, " for "+model))
}
