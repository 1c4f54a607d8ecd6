package slack

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	slackgo "github.com/slack-go/slack"

	"countersign/internal/approval"
)

const maxError = 300

// Error is a request that failed. Its text has no secret, so it wraps nothing.
type Error struct {
	Method     Method
	Code       string        // Slack's own, if it answered with one
	RetryAfter time.Duration // if the method is over its rate limit
	text       string
}

func (e *Error) Error() string { return e.text }

func (c *Client) failure(method Method, err error) error {
	if err == nil {
		return nil
	}
	e := &Error{Method: method}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if limited, ok := errors.AsType[*slackgo.RateLimitedError](err); ok {
		e.RetryAfter = max(limited.RetryAfter, time.Second)
	}
	text := fmt.Sprintf("%s: %v", method, err)
	if answer, ok := errors.AsType[slackgo.SlackErrorResponse](err); ok {
		if e.Code = answer.Err; answer.Needed != "" {
			text += ", it needs " + answer.Needed
		}
	}
	text = strings.NewReplacer(c.app.BotToken, "[hidden]", c.app.AppToken, "[hidden]").Replace(text)
	e.text = approval.Prefix(approval.Clean(text), maxError)
	return e
}

func hasCode(err error, codes ...string) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && slices.Contains(codes, e.Code)
}

// Limited returns the failure if it is only Slack asking for a pause.
func Limited(err error) (*Error, bool) {
	e, ok := errors.AsType[*Error](err)
	return e, ok && e.RetryAfter > 0
}

// Refused reports whether Slack will never take that request. Other failures
// pass: by themselves, or once an administrator has put the app right.
func Refused(err error) bool {
	if e, ok := errors.AsType[*Error](err); !ok || e.Code == "" {
		return errors.Is(err, ErrNotMember)
	}
	return !hasCode(err, "internal_error", "fatal_error", "service_unavailable", "request_timeout", "ratelimited", "rate_limited",
		"invalid_auth", "not_authed", "account_inactive", "token_expired", "token_revoked", "not_allowed_token_type", "missing_scope",
		"messages_tab_disabled", "org_login_required", "team_added_to_org", "ekm_access_denied", "accesslimited")
}

// TooLarge reports whether Slack refused a message for what it holds. Not all of its limits are published.
func TooLarge(err error) bool {
	return hasCode(err, "msg_blocks_too_long", "msg_too_long", "invalid_blocks")
}

// Gone reports whether the message, or its conversation, no longer exists for the app.
func Gone(err error) bool { return hasCode(err, "message_not_found", "channel_not_found") }
