package api

import (
	"context"
	"fmt"
	"hash/maphash"
	"io"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/inbox"
	"countersign/internal/live"
	"countersign/internal/policy"
)

// news remembers what one client has of a conversation, and writes the events that bring it up to date.
type news struct {
	follower *inbox.Follower
	hub      *live.Hub

	seed       maphash.Seed
	had, has   map[string]uint64 // the hashes of the runs and calls in the reading before, and in this one
	asking     approval.Run      // the readable run that waits for the model, if any
	draftSoFar string            // what the client has of its answer
}

func newNews(f *inbox.Follower, hub *live.Hub) *news {
	return &news{follower: f, hub: hub, seed: maphash.MakeSeed()}
}

// textEvent has either Delta or Text.
type textEvent struct {
	RunID string  `json:"run_id"`
	Delta string  `json:"delta,omitempty"`
	Text  *string `json:"text,omitempty"`
	Step  int     `json:"step,omitempty"`
	Done  bool    `json:"done,omitempty"`
}

func (n *news) write(ctx context.Context, p *policy.Snapshot, w io.Writer, recordsChanged bool) error {
	// The draft is read first: if it is gone because its step was stored, the records will have that step.
	question, draft := n.hub.DraftWithQuestion(n.follower.Conversation().ID)
	goesOn := question == n.asking.Question() && strings.HasPrefix(draft, n.draftSoFar)
	if recordsChanged || n.draftSoFar != "" && !goesOn {
		if err := n.writeRecords(ctx, p, w); err != nil {
			return err
		}
	}
	if question == "" || question != n.asking.Question() {
		draft = ""
	}
	return n.writeDraft(w, draft)
}

func (n *news) writeDraft(w io.Writer, draft string) error {
	event := textEvent{RunID: n.asking.ID, Text: &draft}
	switch delta, grown := strings.CutPrefix(draft, n.draftSoFar); {
	case grown && delta == "":
		return nil
	case grown && n.draftSoFar != "": // the first replaces what an earlier connection may have left
		event.Text, event.Delta = nil, delta
	}
	n.draftSoFar = draft
	return writeText(w, event)
}

// writeRecords leaves the runs for last, so that one that has stopped comes after its text and calls.
func (n *news) writeRecords(ctx context.Context, p *policy.Snapshot, w io.Writer) error {
	reading, err := n.follower.Read(ctx, p)
	if err != nil {
		return err
	}
	n.had, n.has = n.has, map[string]uint64{}
	if err := n.writeSteps(w, reading); err != nil {
		return err
	}
	touched, err := n.writeCalls(w, reading.Calls)
	if err != nil {
		return err
	}
	for _, run := range reading.Runs {
		head, err := run.MarshalJSON()
		if err != nil {
			return err
		}
		// A run at work is not sent again for each of its calls, which would take their number squared.
		if !n.isNew(run.ID, head) && (run.Status != approval.RunPaused || !touched[run.ID]) {
			continue
		}
		withCalls, err := n.follower.WithCalls(ctx, p, run)
		if err != nil {
			return err
		}
		if err := writeEvent(w, "run", streamedRun(withCalls).WriteJSON); err != nil {
			return err
		}
	}
	return nil
}

func (n *news) writeSteps(w io.Writer, reading inbox.Reading) error {
	var asking approval.Run
	for _, run := range reading.Runs {
		if run.Question() != "" {
			asking = run
		}
	}
	for step, err := range reading.Steps {
		if err != nil {
			return err
		}
		if step.RunID == n.asking.ID {
			n.draftSoFar = ""
		}
		if err := writeText(w, textEvent{RunID: step.RunID, Text: &step.Text, Step: step.Seq, Done: true}); err != nil {
			return err
		}
	}
	if asking.Question() != n.asking.Question() { // a draft that became no step is taken back
		if err := n.writeDraft(w, ""); err != nil {
			return err
		}
	}
	n.asking = asking
	return nil
}

// writeCalls returns the ids of the runs that had a call to send.
func (n *news) writeCalls(w io.Writer, calls inbox.Stream[approval.Call]) (map[string]bool, error) {
	touched := map[string]bool{}
	for c, err := range calls {
		if err != nil {
			return nil, err
		}
		text, err := c.MarshalJSON()
		if err == nil && n.isNew(c.ID, text) {
			touched[c.RunID] = true
			err = writeEvent(w, "call", whole(text))
		}
		if err != nil {
			return nil, err
		}
	}
	return touched, nil
}

func (n *news) isNew(id string, text []byte) bool {
	n.has[id] = maphash.Bytes(n.seed, text)
	return n.has[id] != n.had[id]
}

func writeText(w io.Writer, event textEvent) error {
	text, err := approval.Marshal(event)
	if err != nil {
		return err
	}
	return writeEvent(w, "text", whole(text))
}

func whole(text []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	}
}

// writeEvent needs data of one line, as our JSON is.
func writeEvent(w io.Writer, name string, data func(io.Writer) error) error {
	if _, err := fmt.Fprintf(w, "event: %s\ndata: ", name); err != nil {
		return err
	}
	if err := data(w); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n\n")
	return err
}
