package proof

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"countersign/internal/approval"
)

// ErrForgedRotation is the fault of a log.key_rotated event that replaces nothing.
var ErrForgedRotation = errors.New("it records a rotation that the key then in force and the new one did not both sign at this place")

// Rotation is the replacement of the key. Both keys sign it together with the
// history before it, so it holds at one place of one log only.
type Rotation struct {
	OldKey string    `json:"old_key"`
	NewKey string    `json:"new_key"`
	Root   tlog.Hash `json:"root"` // of the events before it
	Seq    int64     `json:"-"`    // of its event
	At     time.Time `json:"-"`
}

// rotationData is the Data of a log.key_rotated event.
type rotationData struct {
	Rotation
	OldSignature string `json:"old_signature"`
	NewSignature string `json:"new_signature"`
}

func (r Rotation) text() string {
	return fmt.Sprintf("%s %s %d %s %s", r.OldKey, r.NewKey, r.Seq, r.Root, stamp(r.At))
}

// Sign returns the Data of the rotation's event.
func (r Rotation) Sign(oldKey, newKey note.Signer) (json.RawMessage, error) {
	byOld, oldErr := signStatement(oldKey, "rotation", r.text())
	byNew, newErr := signStatement(newKey, "rotation", r.text())
	if err := errors.Join(oldErr, newErr); err != nil {
		return nil, err
	}
	return json.Marshal(rotationData{r, byOld, byNew})
}

// OpenRotation reads a log.key_rotated event that both of its keys signed.
// Whether the old one was in force is for the caller to judge.
func OpenRotation(r approval.Record) (Rotation, error) {
	var event struct {
		Data rotationData `json:"data"`
	}
	if json.Unmarshal([]byte(r.Body), &event) != nil {
		return Rotation{}, ErrForgedRotation
	}
	data := event.Data
	data.Seq, data.At = r.Seq, r.At
	signedBy := func(publicKey, signature string) bool {
		key, err := note.NewVerifier(publicKey)
		return err == nil && vouches(signature, key, "rotation", data.text())
	}
	if !signedBy(data.OldKey, data.OldSignature) || !signedBy(data.NewKey, data.NewSignature) {
		return Rotation{}, ErrForgedRotation
	}
	return data.Rotation, nil
}
