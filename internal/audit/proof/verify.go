package proof

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"countersign/internal/approval"
)

// LateSeal is the wait after which a call's event counts as sealed late.
const LateSeal = time.Minute

// Trust is what the person verifying brings from elsewhere. Both are optional.
type Trust struct {
	Key   string // the public key
	Since string // an earlier signed checkpoint
}

// Report says how much a verification showed.
type Report struct {
	Key        string
	Checkpoint Checkpoint
	Since      *Checkpoint // the earlier one that the log extends
	Erased     int64       // events whose content a signed erasure removed
	Late       int64       // events of calls that waited longer than LateSeal
	Unsealed   int64       // events beyond the checkpoint
	Withheld   int64       // in a pack of one team: calls that its other filters choose, and whose team it does not show
	Manifest   *Manifest   // of a pack
}

// Fault returns the error that names a bad event.
func Fault(e approval.Envelope, why error) error { return fmt.Errorf("%s: %w", e.Name(), why) }

// ErrContentGone is the fault of an event that should have its content.
var ErrContentGone = errors.New("its content is missing, and no erasure accounts for that")

// Verifier checks the events of a log against a checkpoint, one at a time.
// Whether an event may lack its content is for the caller to judge.
type Verifier struct {
	Report
	key  note.Verifier
	tree Tree
}

// NewVerifier opens the checkpoints, with the log's own key unless one is trusted.
func NewVerifier(checkpoint, ownKey string, trust Trust) (v *Verifier, err error) {
	v = &Verifier{Report: Report{Key: Trim(trust.Key)}}
	if v.Key == "" {
		v.Key = ownKey
	}
	if v.key, err = ParseKey(v.Key); err != nil {
		return nil, err
	}
	if v.Checkpoint, err = OpenCheckpoint(checkpoint, v.Key); err != nil {
		return nil, fmt.Errorf("the log's checkpoint is not valid: %w", err)
	}
	if trust.Since == "" {
		return v, nil
	}
	since, err := OpenCheckpoint(trust.Since, v.Key)
	if err != nil {
		return nil, fmt.Errorf("the earlier checkpoint does not belong to this log: %w", err)
	}
	if since.Size > v.Checkpoint.Size {
		return nil, fmt.Errorf("the log ends after %d events, but the checkpoint of %s had %d: it was cut short from seq %d on, or this copy is older than that checkpoint",
			v.Checkpoint.Size, stamp(since.Time), since.Size, v.Checkpoint.Size)
	}
	v.Since = &since
	return v, nil
}

// Add checks the next sealed event. Its Hashes may be only the start of what
// was stored. They prove nothing, but tell which event is the bad one.
func (v *Verifier) Add(r approval.Record) error {
	switch next := v.tree.Size(); {
	case r.Seq > next:
		return fmt.Errorf("the event with seq %d is missing; the next is %s", next, r.Name())
	case r.Seq < next || next == v.Checkpoint.Size:
		return Fault(r.Envelope, errors.New("it was inserted: the sealed log has no such place"))
	}
	hashes := v.tree.Append(Leaf(r.Envelope))
	if leaf := r.Hashes[:min(len(r.Hashes), tlog.HashSize)]; len(leaf) == 0 || !bytes.HasPrefix(hashes, leaf) {
		return Fault(r.Envelope, errors.New("it was changed, moved or inserted after sealing"))
	}
	if len(r.Hashes) != hintSize && !bytes.Equal(hashes, r.Hashes) {
		return Fault(r.Envelope, errors.New("the tree's hashes here do not match: they were changed, or an earlier event was, with its own hash"))
	}
	if v.Since != nil && v.tree.Size() == v.Since.Size && v.tree.Root() != v.Since.Root {
		return fmt.Errorf("the history was rebuilt: the events from seq 0 to %d are not those of the checkpoint of %s", r.Seq, stamp(v.Since.Time))
	}
	if r.HoldsCall() && r.SealedAt.Sub(r.At) > LateSeal {
		v.Late++
	}
	return v.CheckContent(r)
}

// CheckContent checks an event's content, if it has any, against its envelope.
func (v *Verifier) CheckContent(r approval.Record) error {
	if r.Body == "" {
		return nil
	}
	if !r.Intact() {
		return Fault(r.Envelope, errors.New("its content was changed"))
	}
	event, err := r.Event()
	if err != nil {
		return Fault(r.Envelope, fmt.Errorf("its content is not an event: %w", err))
	}
	said := event.Envelope()
	said.Seq, said.ID, said.SealedAt, said.ContentSHA256 = r.Seq, r.ID, r.SealedAt, r.ContentSHA256
	if Leaf(said) != Leaf(r.Envelope) {
		return Fault(r.Envelope, errors.New("its envelope and its content disagree"))
	}
	if r.Type == approval.EventErased && v.key != nil {
		if _, err := OpenErasure(r, v.key); err != nil {
			return Fault(r.Envelope, err)
		}
	}
	return nil
}

// Excused returns the ids of the events whose content the erasure that was just added removed.
func (v *Verifier) Excused(erasure approval.Record) ([]int64, error) {
	return OpenErasure(erasure, v.key)
}

// Finish checks that the events so far are exactly those that were signed.
func (v *Verifier) Finish() error {
	if size := v.tree.Size(); size < v.Checkpoint.Size {
		return fmt.Errorf("the event with seq %d is missing, and all after it: the checkpoint covers %d events", size, v.Checkpoint.Size)
	}
	if v.tree.Root() != v.Checkpoint.Root {
		return fmt.Errorf("the events from seq 0 to %d are not those that were signed: some were changed, with their hashes", v.tree.Size()-1)
	}
	return nil
}
