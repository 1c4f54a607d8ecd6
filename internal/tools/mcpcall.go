package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"countersign/internal/approval"
)

// The keys in a call's _meta.
const (
	metaKey       = "countersign/idempotency-key"
	metaRequester = "countersign/requester"
)

func (s *server) call(ctx context.Context, name string, req Request) Result {
	// The second round is for a link found dead before anything was sent on it.
	for range 2 {
		l := s.acquire(ctx)
		if l == nil {
			break
		}
		result, sent := l.call(ctx, strings.TrimPrefix(name, s.name+separator), req)
		if sent {
			if result.Outcome != approval.Succeeded {
				result.Text = s.secrets.with(s.cfg.Headers, s.cfg.URL).hide(result.Text)
			}
			return result
		}
		if ctx.Err() != nil {
			return notSent(cause(ctx.Err()))
		}
		s.drop(l, errLost)
	}
	return notSent(fmt.Sprintf("the MCP server %q is down", s.name))
}

func (l *link) call(ctx context.Context, name string, req Request) (result Result, sent bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.life, cancel)()
	if !l.remembered(ctx) {
		return Result{}, false
	}
	ctx, delivery := track(ctx)
	answer, err := l.session.CallTool(ctx, &mcp.CallToolParams{
		Meta:      mcp.Meta{metaKey: req.CallID, metaRequester: req.Requester},
		Name:      name,
		Arguments: json.RawMessage(req.Arguments),
	})
	if err != nil {
		signal(l.changed) // listing again finds out whether the server, or the tool, is gone
		return failure(err, int(delivery.status.Load())), delivery.sent.Load()
	}
	switch {
	case answer.NeedsInput():
		return Result{approval.Failed, "The tool asked for more input, which cannot be given to a call that has passed the gate."}, true
	case answer.IsError:
		return Result{approval.Failed, cmp.Or(contentText(answer), "The tool reported an error, and gave no detail.")}, true
	default:
		return Result{approval.Succeeded, contentText(answer)}, true
	}
}

// remembered reports whether a server that keeps sessions still has ours. One
// that has restarted would refuse the call, and a call is never sent again.
func (l *link) remembered(ctx context.Context) bool {
	if l.session.ID() == "" {
		return true
	}
	err := l.session.Ping(ctx, nil)
	answer := serverError(err)
	return err == nil || answer != nil && answer.Code == jsonrpc.CodeMethodNotFound
}

// failure judges a call that was sent and got no result.
func failure(err error, status int) Result {
	switch answer := serverError(err); {
	case answer != nil && refusal(answer.Code):
		return Result{approval.Failed, "The MCP server refused the call: " + answer.Message}
	case status != 0 && status/100 != 2:
		return Result{outcomeOf(status), statusText(status)}
	case answer != nil: // like an HTTP 500, it does not say how far the tool got
		return unanswered("the MCP server reported an error of its own: " + strings.TrimSuffix(answer.Message, "."))
	default:
		return unanswered(cause(err))
	}
}

// refusal reports whether the code says that the request was not acted on.
func refusal(code int64) bool {
	return code == jsonrpc.CodeParseError || code == jsonrpc.CodeInvalidRequest ||
		code == jsonrpc.CodeMethodNotFound || code == jsonrpc.CodeInvalidParams
}

// serverError returns the error that the server sent, if it sent one. The SDK
// gives its own transport failures the codes from -32005 to -32003.
func serverError(err error) *jsonrpc.Error {
	if answer, ok := errors.AsType[*jsonrpc.Error](err); ok && (answer.Code < -32005 || answer.Code > -32003) {
		return answer
	}
	return nil
}

// contentText joins the text of a result, and names what is not text.
func contentText(result *mcp.CallToolResult) string {
	var parts []string
	for _, content := range result.Content {
		parts = append(parts, partText(content))
	}
	if len(parts) == 0 && result.StructuredContent != nil {
		return joinJSON([]any{result.StructuredContent})
	}
	return strings.Join(parts, "\n")
}

func partText(content mcp.Content) string {
	switch c := content.(type) {
	case *mcp.TextContent:
		return c.Text
	case *mcp.ImageContent:
		return fmt.Sprintf("[Image, not shown: %s, %d bytes]", c.MIMEType, len(c.Data))
	case *mcp.AudioContent:
		return fmt.Sprintf("[Audio, not shown: %s, %d bytes]", c.MIMEType, len(c.Data))
	case *mcp.ResourceLink:
		return fmt.Sprintf("[Link to %s: %s]", c.Name, c.URI)
	case *mcp.EmbeddedResource:
		if c.Resource != nil && len(c.Resource.Blob) > 0 {
			return fmt.Sprintf("[Resource %s, not shown: %s, %d bytes]", c.Resource.URI, c.Resource.MIMEType, len(c.Resource.Blob))
		}
		if c.Resource != nil {
			return fmt.Sprintf("[Resource %s]\n%s", c.Resource.URI, c.Resource.Text)
		}
	}
	return "[Content that is not text, not shown]"
}
