package proof

import (
	"encoding/json"
	"time"

	"golang.org/x/mod/sumdb/note"

	"countersign/internal/approval"
)

// PackVersion changes with anything that a verifier must know, the cells of the CSV included.
const PackVersion = 1

// SheetWidth is how many columns of the decision log a pack's CSV has. Later ones stay out, so that verifiers go on working.
const SheetWidth = 21

// The files of a pack.
const (
	CheckpointFile = "checkpoint"
	EventsFile     = "events.jsonl"
	CallsFile      = "decisions.jsonl"
	SheetFile      = "decisions.csv"
	ReportFile     = "report.txt" // no part of the proof
	ManifestFile   = "manifest.json"
	SignatureFile  = "manifest.sig"
)

// Manifest describes a pack.
type Manifest struct {
	Version    int                `json:"version"`
	ExportedBy string             `json:"exported_by"`
	ExportedAt time.Time          `json:"exported_at"`
	Filters    approval.LogFilter `json:"filters"`
	Rows       int64              `json:"rows"`
	FirstSeq   int64              `json:"first_seq"`
	LastSeq    int64              `json:"last_seq"`
	PublicKey  string             `json:"public_key"`
	Files      map[string]string  `json:"files"` // the SHA-256 of each, in hex

	EarlierKeys []string `json:"earlier_keys,omitempty"` // after a rotation, oldest first
}

// Sign returns the manifest's file, and that of its signature.
func (m Manifest) Sign(key note.Signer) (text, signature string, err error) {
	data, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return "", "", err
	}
	text = string(data) + "\n"
	signature, err = signStatement(key, "manifest", text)
	return text, signature, err
}

// hintSize is how much of each leaf's hash a pack carries.
const hintSize = 6

// Line is an event in a pack.
type Line struct {
	approval.Envelope
	Hint    []byte `json:"hint"`           // the start of its leaf's hash
	Last    bool   `json:"last,omitempty"` // no later event holds the same call
	Salt    string `json:"salt,omitempty"`
	Content string `json:"content,omitempty"`
}

// LineOf returns a sealed event as a pack holds it.
func LineOf(r approval.Record) Line {
	return Line{r.Envelope, r.Hashes[:min(len(r.Hashes), hintSize)], r.Last, r.Salt, r.Body}
}

func (l Line) record() approval.Record {
	return approval.Record{Envelope: l.Envelope, Hashes: l.Hint, Last: l.Last, Salt: l.Salt, Body: l.Content}
}
