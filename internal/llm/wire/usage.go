package wire

import "countersign/internal/llm"

// Usage is how OpenAI's two formats count tokens, under the names of Responses.
type Usage struct {
	Input         int64        `json:"input_tokens"`
	Output        int64        `json:"output_tokens"`
	Total         int64        `json:"total_tokens"`
	InputDetails  TokenDetails `json:"input_tokens_details"`
	OutputDetails TokenDetails `json:"output_tokens_details"`
}

// TokenDetails are the parts of a count that have names of their own.
type TokenDetails struct {
	Cached     int64 `json:"cached_tokens"`
	CacheWrite int64 `json:"cache_write_tokens"`
	Reasoning  int64 `json:"reasoning_tokens"`
}

// Tokens counts reasoning once. OpenAI has it inside the output; xAI and others
// beside it, which shows in the total, or in its being the larger of the two.
func (u Usage) Tokens() llm.Tokens {
	output := u.Output
	if u.OutputDetails.Reasoning > output {
		output += u.OutputDetails.Reasoning
	}
	return llm.Tokens{
		Input: u.Input, CacheRead: u.InputDetails.Cached, CacheWrite: u.InputDetails.CacheWrite,
		Output: max(output, u.Total-u.Input),
	}
}
