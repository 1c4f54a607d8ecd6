package proof

import (
	"errors"
	"fmt"
	"slices"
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
	Key        string     // the one in force at the checkpoint
	Rotations  []Rotation // by which it followed the earlier ones
	Checkpoint Checkpoint
	Since      *Checkpoint // the earlier one that the log extends
	Erased     int64       // events whose content a signed erasure removed
	Late       int64       // events of calls that waited longer than LateSeal
	Unsealed   int64       // events beyond the checkpoint
	Withheld   int64       // in a pack of one team: calls that its other filters choose, and whose team it does not show
	Manifest   *Manifest   // of a pack
}

// Verifier checks the events of a log against a checkpoint, one at a time.
// Whether an event may lack its content is for the caller to judge.
type Verifier struct {
	Report
	keys     []string      // that the log is said to have had; its rotations must bear them out
	key      note.Verifier // in force after the events so far
	sinceKey string        // which signed Since
	tree     Tree
}

// NewVerifier opens the checkpoints. It takes the keys that the log says it has had, oldest
// first and at least one, only if the trusted key is among them or none is trusted.
func NewVerifier(checkpoint string, ownKeys []string, trust Trust) (v *Verifier, err error) {
	v = &Verifier{keys: ownKeys}
	if trusted := Trim(trust.Key); trusted != "" && !slices.Contains(ownKeys, trusted) {
		v.keys = []string{trusted}
	}
	v.Key = v.keys[len(v.keys)-1]
	if v.key, err = ParseKey(v.keys[0]); err != nil {
		return nil, err
	}
	var signer string
	if v.Checkpoint, signer, err = v.open(checkpoint); err != nil {
		return nil, fmt.Errorf("the log's checkpoint is not valid: %w", err)
	}
	if signer != v.Key {
		return nil, fmt.Errorf("the log's checkpoint is not valid: it was signed with the key %s, which had been replaced", signer)
	}
	if trust.Since == "" {
		return v, nil
	}
	since, signer, err := v.open(trust.Since)
	if err != nil {
		return nil, fmt.Errorf("the earlier checkpoint does not belong to this log: %w", err)
	}
	v.sinceKey = signer
	if since.Size > v.Checkpoint.Size {
		return nil, fmt.Errorf("the log ends after %d events, but the checkpoint of %s had %d: it was cut short from seq %d on, or this copy is older than that checkpoint",
			v.Checkpoint.Size, stamp(since.Time), since.Size, v.Checkpoint.Size)
	}
	v.Since = &since
	return v, nil
}

// open returns a checkpoint, and the latest of the log's keys that signed it.
func (v *Verifier) open(signed string) (Checkpoint, string, error) {
	for _, key := range slices.Backward(v.keys) {
		if c, err := OpenCheckpoint(signed, key); !errors.Is(err, ErrOtherKey) {
			return c, key, err
		}
	}
	return Checkpoint{}, "", ErrOtherKey
}

// Add checks the next sealed event, and returns its content as ContentOf does.
func (v *Verifier) Add(r approval.Record) (*approval.Event, error) {
	if r.Seq == v.tree.Size() && r.Seq == v.Checkpoint.Size {
		return nil, Fault(r.Envelope, errInserted)
	}
	var before tlog.Hash
	if r.Type == approval.EventKeyRotated {
		before = v.tree.Root()
	}
	if err := v.tree.Follow(r); err != nil {
		return nil, err
	}
	if v.Since != nil && v.tree.Size() == v.Since.Size && v.tree.Root() != v.Since.Root {
		return nil, fmt.Errorf("the history was rebuilt: the events from seq 0 to %d are not those of the checkpoint of %s", r.Seq, stamp(v.Since.Time))
	}
	if r.HoldsCall() && r.SealedAt.Sub(r.At) > LateSeal {
		v.Late++
	}
	content, err := ContentOf(r)
	if err != nil {
		return nil, err
	}
	return content, v.checkSignatures(r, before)
}

// checkSignatures checks those of a rotation or an erasure, given the root of the events before r.
func (v *Verifier) checkSignatures(r approval.Record, before tlog.Hash) error {
	switch {
	case r.Type == approval.EventKeyRotated:
		return v.rotate(r, before)
	case r.Type == approval.EventErased && r.Body != "":
		if _, err := v.Excused(r); err != nil {
			return Fault(r.Envelope, err)
		}
	}
	return nil
}

// rotate passes trust on to the next key, given the root of the events before r.
func (v *Verifier) rotate(r approval.Record, before tlog.Hash) error {
	if r.Body == "" {
		return Fault(r.Envelope, ErrContentGone)
	}
	done := len(v.Rotations)
	rotation, err := OpenRotation(r)
	if err != nil || rotation.OldKey != v.keys[done] || rotation.Root != before {
		return Fault(r.Envelope, ErrForgedRotation)
	}
	if slices.Index(v.keys, rotation.NewKey) != done+1 {
		return Fault(r.Envelope, errors.New("it replaces the key by one that did not go on to sign the log"))
	}
	if v.sinceKey == rotation.OldKey && v.Since.Size > r.Seq {
		return fmt.Errorf("the earlier checkpoint does not belong to this log: it covers %d events, but its key was replaced after %d, at %s",
			v.Since.Size, r.Seq, stamp(r.At))
	}
	v.Rotations = append(v.Rotations, rotation)
	v.key, err = ParseKey(rotation.NewKey)
	return err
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
	if done := len(v.Rotations); done+1 < len(v.keys) {
		return fmt.Errorf("the log's checkpoint is not valid: no event records that the key %s was replaced", v.keys[done])
	}
	return nil
}
