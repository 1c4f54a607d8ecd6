package llm

import (
	"encoding/json"
	"unicode/utf8"
)

// Tokens counts what a response used.
type Tokens struct {
	Input      int64 // with those of the cache
	CacheRead  int64
	CacheWrite int64
	Output     int64 // with reasoning
}

// Plus returns the sum. It takes no count below zero or beyond any model's, so
// that a broken server can neither refund a budget nor overflow it.
func (t Tokens) Plus(more Tokens) Tokens {
	sane := func(n int64) int64 { return min(max(n, 0), 1e9) }
	return Tokens{t.Input + sane(more.Input), t.CacheRead + sane(more.CacheRead), t.CacheWrite + sane(more.CacheWrite), t.Output + sane(more.Output)}
}

// Usage is what all attempts at a response used, whether they succeeded or not.
type Usage struct {
	Reported  Tokens
	Estimated Tokens // of attempts that the provider probably bills, but did not report
}

// An estimate is counted in sixths of a token: three letters make one, and a
// digit is a whole token to many models.
const sixths = 6

func weight(b byte) int {
	switch {
	case b >= '0' && b <= '9':
		return 6
	case b == ' ' || b < utf8.RuneSelf && b|0x20 >= 'a' && b|0x20 <= 'z':
		return 2
	}
	return 3
}

// estimate returns about how many tokens a text is.
func estimate[T string | json.RawMessage](text T) int {
	sum := 0
	for i := range len(text) {
		sum += weight(text[i])
	}
	return (sum + sixths - 1) / sixths
}

// What a chat template adds around each part of a request.
const framing = 8

// setupTokens estimates all of a request but its messages.
func (r Request) setupTokens() int {
	sum := framing + estimate(r.Instructions)
	for _, tool := range r.Tools {
		sum += 2*framing + estimate(tool.Name) + estimate(tool.Description) + estimate(tool.Parameters)
	}
	return sum
}

// answerTokens is the part of the window to keep free, for the response and for the error of the estimate.
func (r Request) answerTokens() int {
	free := min(r.Window/4, 32_000)
	for _, option := range []string{"max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens"} {
		var limit int
		if json.Unmarshal(r.Options[option], &limit) == nil {
			free = max(free, min(limit, r.Window/2))
		}
	}
	return free
}

// room returns how many tokens the messages may take.
func (r Request) room() int {
	if r.Window == 0 {
		return defaultRoom
	}
	return r.Window - r.answerTokens() - r.setupTokens()
}
