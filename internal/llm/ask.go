package llm

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"countersign/internal/approval"
)

const (
	attempts      = 3
	firstBackoff  = 200 * time.Millisecond
	maxRetryAfter = time.Minute
)

// Ask gets one whole response from a model. It tries again after a passing
// failure, and without a forced choice or signed reasoning if the provider
// refuses those. onDraft, which may be nil, gets all the text so far, and ""
// when that text is abandoned. The error is an *Error unless ctx has ended.
func Ask(ctx context.Context, model Model, req Request, onDraft func(textSoFar string)) (Reply, error) {
	if len(req.Tools) == 0 {
		req.Choice = approval.ToolChoice{}
	}
	choice := req.Choice
	if choice.Mode == approval.ChoiceTool && !slices.ContainsFunc(req.Tools, func(t Tool) bool { return t.Name == choice.Tool }) {
		req.Choice = approval.ToolChoice{} // its server is down, or it was removed
	}
	for attempt := 1; ; {
		reply, failure := generate(ctx, model, req, onDraft)
		switch {
		case failure == nil:
			reply.ChoiceIgnored = !obeys(reply, choice)
			return reply, nil
		case ctx.Err() != nil:
			return Reply{}, ctx.Err()
		case failure.Cause == ChoiceRefused && req.Choice.Forced():
			req.Choice = approval.ToolChoice{}
		case failure.Cause == ReplayRefused && slices.ContainsFunc(req.Messages, isNative):
			req.Messages = neutral(req.Messages)
		case failure.Cause.passing() && attempt < attempts:
			select {
			case <-time.After(delay(failure, attempt)):
				attempt++
			case <-ctx.Done():
				return Reply{}, ctx.Err()
			}
		default:
			return Reply{}, failure
		}
	}
}

func generate(ctx context.Context, model Model, req Request, onDraft func(string)) (Reply, *Error) {
	var draft strings.Builder
	reply, err := model.Generate(ctx, req, func(piece string) {
		if onDraft != nil && piece != "" {
			draft.WriteString(piece)
			onDraft(draft.String())
		}
	})
	if err == nil {
		return reply, nil
	}
	if draft.Len() > 0 {
		onDraft("")
	}
	if failure, ok := errors.AsType[*Error](err); ok {
		return Reply{}, failure
	}
	return Reply{}, Fail(Unreadable, err.Error())
}

// delay adds jitter, so that conversations that failed together do not return together.
func delay(failure *Error, attempt int) time.Duration {
	if failure.RetryAfter > 0 {
		return min(failure.RetryAfter, maxRetryAfter)
	}
	backoff := firstBackoff * time.Duration(2*attempt-1)
	return backoff + rand.N(backoff/4)
}

func obeys(reply Reply, choice approval.ToolChoice) bool {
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
