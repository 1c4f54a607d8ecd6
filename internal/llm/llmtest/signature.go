package llmtest

import (
	"encoding/base64"

	"countersign/internal/approval"
)

// sign makes an opaque signature that carries its reasoning, and that holds
// only for the same setup. So the server needs no memory to check one.
func sign(reasoning, setup string) string {
	return base64.StdEncoding.EncodeToString([]byte(approval.Hash(setup, reasoning) + reasoning))
}

// verify returns the reasoning that was signed.
func verify(signature, setup string) (reasoning string, ok bool) {
	const hashLength = 64
	raw, err := base64.StdEncoding.DecodeString(signature)
	if err != nil || len(raw) < hashLength {
		return "", false
	}
	reasoning = string(raw[hashLength:])
	return reasoning, signature == sign(reasoning, setup)
}
