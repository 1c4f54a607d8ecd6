package llm

import "time"

// Cause is why a model gave no usable response.
type Cause string

// The causes.
const (
	Unreachable    Cause = "unreachable"
	CutOff         Cause = "cut off"
	RateLimited    Cause = "rate limited"
	Overloaded     Cause = "overloaded"
	Unavailable    Cause = "unavailable"
	TimedOut       Cause = "timed out"
	WrongKey       Cause = "wrong key"
	Forbidden      Cause = "forbidden"
	NoQuota        Cause = "no quota"
	NotFound       Cause = "not found"
	ContextTooLong Cause = "context too long"
	NoRoom         Cause = "no room"
	TooManyTools   Cause = "too many tools"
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
	Overloaded:     "The model provider is overloaded. Try again shortly.",
	Unavailable:    "The model provider is overloaded or unavailable. Try again shortly.",
	TimedOut:       "The model did not finish its response within the provider's timeout.",
	WrongKey:       "The model provider refused the API key: it is wrong, missing or revoked.",
	Forbidden:      "The model provider does not allow this API key to use the model.",
	NoQuota:        "The quota or credit with the model provider is used up.",
	NotFound:       "The model was not found. Its name or the provider's base URL may be wrong.",
	ContextTooLong: "The request is too long for the model's context window, even with the conversation shortened.",
	NoRoom:         "The agent's instructions and tools are too long for its context window (context_tokens).",
	TooManyTools:   "The model provider rejected the request. The agent has too many tools: some providers take at most 128.",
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
	Tokens     Tokens        // of a response that ended, but cannot be used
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

// Using adds the tokens that the provider reported.
func (e *Error) Using(tokens Tokens) *Error {
	e.Tokens = tokens
	return e
}

// transient reports whether the same request may succeed in a moment.
func (c Cause) transient() bool {
	return c == Unreachable || c == CutOff || c == Unavailable || c == MalformedCall || c.busy()
}

// busy reports whether the provider needs seconds rather than a moment.
func (c Cause) busy() bool { return c == RateLimited || c == Overloaded }

// billed reports whether the model had probably begun its work.
func (c Cause) billed() bool {
	return c == CutOff || c == TimedOut || c == TooLarge || c == Truncated || c == MalformedCall
}
