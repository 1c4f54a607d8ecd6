package audit

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// markSetting holds the secret of the marks. It never leaves the database, so nobody with
// a pack can test a guess. It is not the audit key, which may be replaced.
const markSetting = "erasure_secret"

// newMark returns what an erasure has in place of the person. No two are alike.
func newMark(ctx context.Context, tx *store.Tx, person string) (string, error) {
	secret, err := tx.InitSetting(ctx, markSetting, newSecret())
	return mark(secret, rand.Text(), person), err
}

func mark(secret, salt, person string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(salt + "\x00" + approval.ASCIIEmail(person)))
	return salt + "." + hex.EncodeToString(mac.Sum(nil))
}

func isMarkOf(text, secret, person string) bool {
	salt, _, _ := strings.Cut(text, ".")
	return hmac.Equal([]byte(text), []byte(mark(secret, salt, person)))
}

// PastErasure is a log.erased event of one person.
type PastErasure struct {
	approval.Erasure
	ID    int64
	At    time.Time
	Named bool // it has the person in clear, as the first release wrote it
}

// ErasuresOf returns a person's signed erasures, oldest first. It changes nothing.
func (l *Log) ErasuresOf(ctx context.Context, requester string) (past []PastErasure, err error) {
	person := personOf(requester)
	secret, err := l.db.Setting(ctx, markSetting)
	if err != nil || person == "" {
		return nil, err
	}
	err = l.signedErasures(ctx, "", Filter{}, func(r approval.Record, _ []int64) {
		var event struct {
			Subject string           `json:"subject"`
			Data    approval.Erasure `json:"data"`
		}
		if !r.Intact() || json.Unmarshal([]byte(r.Body), &event) != nil {
			return // verify reports it
		}
		if named := approval.SamePerson(event.Subject, person); named || isMarkOf(event.Data.Person, secret, person) {
			past = append(past, PastErasure{event.Data, r.ID, r.At, named})
		}
	})
	if err != nil {
		return nil, fmt.Errorf("read the erasures: %w", err)
	}
	return past, nil
}

func personOf(typed string) string { return approval.PersonID(approval.Clean(typed)) }
