package llm

import "time"

// Cause is why a model gave no usable response.
type Cause string

// The causes.
const (
	Unreachable    Cause = "unreachable"
	CutOff         Cause = "cut off"
	RateLimited    Cause = "rate limited"
	Unavailable    Cause = "unavailable"
	TimedOut       Cause = "timed out"
	WrongKey       Cause = "wrong key"
	Forbidden      Cause = "forbidden"
	NoQuota        Cause = "no quota"
	NotFound       Cause = "not found"
	ContextTooLong Cause = "context too long"
	Truncated      Cause = "truncated"
	Refused        Cause = "refused"
	Empty          Cause = "empty"
	MalformedCall  Cause = "malformed call"
	ChoiceRefused  Cause = "tool choice refused"
	ReplayRefused  Cause = "replay refused"
	BadOptions     Cause = "bad options"
	BadRequest     Cause = "bad request"
	TooLarge       Cause = "too large"
	Unreadable     Cause = "unreadable"
)

var messages = map[Cause]string{
	Unreachable:    "The model provider is unreachable.",
	CutOff:         "The model's response was cut off before it ended.",
	RateLimited:    "The model provider's rate limit was reached. Try again shortly.",
	Unavailable:    "The model provider is overloaded or unavailable. Try again shortly.",
	TimedOut:       "The model did not finish its response within the provider's timeout.",
	WrongKey:       "The model provider refused the API key: it is wrong, missing or revoked.",
	Forbidden:      "The model provider does not allow this API key to use the model.",
	NoQuota:        "The quota or credit with the model provider is used up.",
	NotFound:       "The model was not found. Its name or the provider's base URL may be wrong.",
	ContextTooLong: "The conversation is too long for the model's context window. Start a new one.",
	Truncated:      "The model's response was truncated at its token limit.",
	Refused:        "The model refused to answer.",
	Empty:          "The model gave an empty answer.",
	MalformedCall:  "The model wrote a malformed tool call.",
	ChoiceRefused:  "The model provider does not support this tool choice.",
	ReplayRefused:  "The model provider did not accept the model's earlier reasoning.",
	BadOptions:     "The agent's options set a request field that options may not set.",
	BadRequest:     "The model provider rejected the request as invalid. The server's log has its reason.",
	TooLarge:       "The model's response is over the size limit of 64 MiB.",
	Unreadable:     "The model provider's response could not be read. Its kind or base URL may be wrong.",
}

// Error is a model's failure.
type Error struct {
	Cause      Cause
	Message    string        // names the cause; safe to show to anyone
	Detail     string        // the provider's own words, for the operator
	RetryAfter time.Duration // zero unless the provider asked for a wait
}

// Fail returns the error for a cause.
func Fail(cause Cause, detail string) *Error {
	return &Error{Cause: cause, Message: messages[cause], Detail: detail}
}

// Error is for the log. People are shown Message.
func (e *Error) Error() string {
	if e.Detail == "" {
		return e.Message
	}
	return e.Message + " (" + e.Detail + ")"
}

// passing reports whether the same request may succeed in a moment.
func (c Cause) passing() bool {
	return c == Unreachable || c == CutOff || c == RateLimited || c == Unavailable
}
