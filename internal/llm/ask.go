package llm

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"countersign/internal/approval"
)

// MaxTools is the most tools that every provider takes in one request.
const MaxTools = 128

const (
	attempts      = 3
	maxRetryAfter = time.Minute
)

// Ask gets one whole response from a model. It tries again after a passing
// failure, and with a simpler or shorter request if the provider refuses it.
// onDraft, which may be nil, gets all the text so far, and "" when that text is
// abandoned. The error is an *Error unless ctx has ended; the usage holds either way.
func Ask(ctx context.Context, model Model, req Request, onDraft func(textSoFar string)) (Reply, Usage, error) {
	if len(req.Tools) == 0 {
		req.Choice = approval.ToolChoice{}
	}
	a := asking{model: model, req: req, history: req.Messages, onDraft: onDraft}
	if req.Choice.Mode == approval.ChoiceTool && !slices.ContainsFunc(req.Tools, func(t Tool) bool { return t.Name == req.Choice.Tool }) {
		a.req.Choice = approval.ToolChoice{} // its server is down, or it was removed
	}
	switch room := req.room(); {
	case a.fit(room):
	case room < shortResult:
		return Reply{}, Usage{}, Fail(NoRoom, "")
	default:
		return Reply{}, Usage{}, Fail(ContextTooLong, "by our own estimate")
	}
	reply, err := a.ask(ctx)
	if err == nil {
		reply.ChoiceIgnored, reply.Shortened = !followsChoice(reply, req.Choice), a.shortened
	}
	return reply, a.usage, err
}

// asking is the attempts at one response.
type asking struct {
	model     Model
	req       Request   // as it is sent next
	history   []Message // before shortening
	shortened bool
	onDraft   func(string)
	usage     Usage
}

func (a *asking) ask(ctx context.Context) (Reply, error) {
	for attempt := 1; ctx.Err() == nil; {
		reply, failure := a.generate(ctx)
		switch {
		case failure == nil:
			return reply, nil
		case ctx.Err() != nil || a.simplify(failure.Cause):
		case failure.Cause.transient() && attempt < attempts:
			select {
			case <-time.After(a.delay(failure, attempt)):
				attempt++
			case <-ctx.Done():
			}
		case failure.Cause == BadRequest && len(a.req.Tools) > MaxTools:
			return Reply{}, Fail(TooManyTools, failure.Detail)
		default:
			return Reply{}, failure
		}
	}
	return Reply{}, ctx.Err()
}

// simplify takes out of the request what was refused, and reports whether there was any.
func (a *asking) simplify(refusal Cause) bool {
	switch {
	case refusal == ChoiceRefused && a.req.Choice.Forced():
		a.req.Choice = approval.ToolChoice{}
	case refusal == ReplayRefused && slices.ContainsFunc(a.req.Messages, isNative):
		a.req.Messages, a.history = neutral(a.req.Messages), neutral(a.history)
	case refusal == ContextTooLong:
		return a.fit(size(a.req.Messages, whole) / 2)
	default:
		return false
	}
	return true
}

func (a *asking) fit(room int) (fits bool) {
	a.req.Messages, fits = shorten(a.history, room)
	a.shortened = size(a.history, whole) > room
	return fits
}

func (a *asking) generate(ctx context.Context) (Reply, *Error) {
	var d draft
	shown := false
	reply, err := a.model.Generate(ctx, a.req, func(piece string) {
		if answer := d.add(piece); a.onDraft != nil && piece != "" && answer != "" {
			shown = true
			a.onDraft(answer)
		}
	})
	if err == nil {
		a.count(reply.Tokens, max(estimate(reply.Text), estimate(reply.Native)))
		reply.Text = withoutThinking(reply.Text)
		for i, call := range reply.Calls {
			reply.Calls[i].Arguments = unquote(call.Arguments)
		}
		return reply, nil
	}
	if shown {
		a.onDraft("")
	}
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		failure = Fail(Unreadable, err.Error())
	}
	if failure.Tokens != (Tokens{}) || failure.Cause.billed() || d.text.Len() > 0 || ctx.Err() != nil {
		a.count(failure.Tokens, estimate(d.text.String()))
	}
	return Reply{}, failure
}

// count adds an attempt's tokens as reported, or else by estimate.
func (a *asking) count(reported Tokens, written int) {
	if reported != (Tokens{}) {
		a.usage.Reported = a.usage.Reported.Plus(reported)
		return
	}
	sent := a.req.setupTokens() + size(a.req.Messages, whole)
	a.usage.Estimated = a.usage.Estimated.Plus(Tokens{Input: int64(sent), Output: int64(written)})
}

// delay adds jitter, so that conversations that failed together do not return together.
func (a *asking) delay(failure *Error, attempt int) time.Duration {
	if failure.RetryAfter > 0 {
		return min(failure.RetryAfter, maxRetryAfter)
	}
	backoff := 200 * time.Millisecond * time.Duration(2*attempt-1)
	if failure.Cause.busy() && !a.req.Fallback {
		backoff = 9 * time.Second * time.Duration(attempt)
	}
	return backoff + rand.N(backoff/4)
}

func followsChoice(reply Reply, choice approval.ToolChoice) bool {
	return !choice.Forced() || slices.ContainsFunc(reply.Calls, func(c approval.ModelCall) bool {
		return choice.Mode == approval.ChoiceRequired || c.Name == choice.Tool
	})
}

func isNative(m Message) bool { return len(m.Native) > 0 }

func neutral(messages []Message) []Message {
	messages = slices.Clone(messages)
	for i := range messages {
		messages[i].Native = nil
	}
	return messages
}
