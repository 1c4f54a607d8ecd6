package proof

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"countersign/internal/approval"
)

// statement is the text of a note that vouches for some bytes. Its first line
// keeps it from passing for a checkpoint or another kind of statement.
func statement(kind, text string) string {
	return fmt.Sprintf("%s %s\n%s\n", Origin, kind, approval.Hash(text))
}

func signStatement(key note.Signer, kind, text string) (string, error) {
	signed, err := note.Sign(&note.Note{Text: statement(kind, text)}, key)
	return string(signed), err
}

func vouches(signed string, key note.Verifier, kind, text string) bool {
	opened, err := note.Open([]byte(signed), note.VerifierList(key))
	return err == nil && opened.Text == statement(kind, text)
}

// SignErasure vouches for the erasure of events' content. Being sealed would
// not: whatever reaches the table is sealed.
func SignErasure(key note.Signer, events []int64) (string, error) {
	return signStatement(key, "erasure", idList(events))
}

// OpenErasure returns the ids of the events whose content a log.erased event excuses.
func OpenErasure(r approval.Record, key note.Verifier) ([]int64, error) {
	var event struct {
		Data approval.Erasure `json:"data"`
	}
	if json.Unmarshal([]byte(r.Body), &event) != nil || !vouches(event.Data.Signature, key, "erasure", idList(event.Data.Events)) {
		return nil, errors.New("it records an erasure that the audit key did not sign, or only one that was not in force")
	}
	return event.Data.Events, nil
}

func idList(ids []int64) string {
	words := make([]string, len(ids))
	for i, id := range ids {
		words[i] = strconv.FormatInt(id, 10)
	}
	return strings.Join(words, " ")
}
