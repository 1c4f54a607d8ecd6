// Package engine is the gate. Every door proposes and decides calls through
// it, and it alone runs tools. It knows no model, and of a conversation only
// what the interface Conversation says.
package engine

import (
	"context"
	"log/slog"
	"time"

	"countersign/internal/approval"
	"countersign/internal/inbox"
	"countersign/internal/policy"
	"countersign/internal/store"
	"countersign/internal/turn"
)

// Deps are what the engine works with.
type Deps struct {
	Policy *policy.Current
	DB     *store.DB
	Inbox  *inbox.Inbox
	Log    *slog.Logger

	// LockConversation keeps everyone else from changing a conversation, its runs or its calls.
	LockConversation func(ctx context.Context, tx *Tx, id string) (Conversation, error)
}

// Conversation is a locked conversation, whose runs wait for the gate's calls.
type Conversation interface {
	// Run returns one of its runs, without its calls.
	Run(ctx context.Context, id string) (approval.Run, error)
	// CarriesOut reports whether a run is at work now whose job it is to run the call.
	CarriesOut(c approval.Call) bool
	// Proceed moves a step's run on as far as the step's calls allow.
	Proceed(ctx context.Context, step []approval.Call) error
}

// Engine is safe for concurrent use, also beside other servers on one database.
// Its methods start operations; all that is done under a lock is on Tx and step.
type Engine struct {
	Replica *Replica

	policy           *policy.Current
	db               *store.DB
	inbox            *inbox.Inbox
	log              *slog.Logger
	turns            *turn.Queue // of the calls that are being run, by requester
	lockConversation func(context.Context, *Tx, string) (Conversation, error)
}

// New returns an engine. A server puts its configuration in force through Replica before anything else.
func New(d Deps) *Engine {
	replica := &Replica{id: approval.NewID("replica"), db: d.DB, policy: d.Policy}
	return &Engine{replica, d.Policy, d.DB, d.Inbox, d.Log, turn.NewQueue(time.Hour), d.LockConversation}
}
