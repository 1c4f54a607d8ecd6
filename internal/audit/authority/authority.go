// Package authority checks, from the log alone, that each call that ran had its
// approvals. It knows no database, and asks authz what the engine asked.
//
// The engine reads users, loans and calls from working tables, which the seal does
// not cover. So from each event this package takes only what the engine worked
// out for that event, and holds the rest against what was logged before.
package authority

import (
	"errors"
	"fmt"

	"countersign/internal/approval"
	"countersign/internal/expr"
)

// Checker follows a log from its first event. It holds the grants, the versions of the roles, the calls that have not ended, and those that failed.
type Checker struct {
	filter approval.LogFilter
	result Result
	place  int64 // of the event at hand

	versions versions
	people   people
	loans    map[string][]*loan // by borrower
	standing standings
	open     map[string]*openCall
	relied   []*Grant
}

// New returns a checker for a log that has the content of the calls that the filter chooses.
func New(filter approval.LogFilter) *Checker {
	return &Checker{
		filter:   filter,
		versions: versions{byHash: map[string]*version{}},
		people:   people{byEmail: map[string]history[account]{}, holders: map[string]map[string]bool{}},
		loans:    map[string][]*loan{},
		standing: standings{byID: map[string]*standing{}, perExpressions: map[string]*expr.Expression{}},
		open:     map[string]*openCall{},
	}
}

// event is an event with its content read.
type event struct {
	approval.Event
	envelope approval.Envelope
	place    int64
}

// record is an event as it is stored, with its content if that has been checked and decoded.
type record struct {
	approval.Record
	content *approval.Event
}

// Add takes the log's next event. A caller that has checked and decoded its content passes that on, and any other nil.
func (c *Checker) Add(stored approval.Record, content *approval.Event) {
	r := record{stored, content}
	c.place++
	var err error
	if r.HoldsCall() {
		err = c.follow(r)
	} else if take := c.handlerOf(r.Type); take != nil {
		err = c.read(r, take)
	}
	if err == nil {
		return
	}
	if c.result.Damaged == 0 {
		c.result.FirstDamage = fmt.Errorf("%s: %w", r.Name(), err)
	}
	c.result.Damaged++
}

// handlerOf returns the function that takes in an event which changes who may do what, or nil for any other.
func (c *Checker) handlerOf(kind approval.EventType) func(event) error {
	switch kind {
	case approval.EventConfigured:
		return c.versions.add
	case approval.EventUserAdded, approval.EventRolesChanged, approval.EventUserDisabled, approval.EventUserEnabled, approval.EventUserRemoved:
		return c.people.change
	case approval.EventLoanGiven, approval.EventLoanEnded:
		return c.changeLoan
	case approval.EventStandingGiven, approval.EventStandingEnded:
		return c.standing.change
	}
	return nil
}

var (
	errChanged = errors.New("its content is changed or missing")
	errNoCall  = errors.New("its content holds no call")
)

func (c *Checker) read(r record, take func(event) error) error {
	content, err := r.decoded()
	if err != nil {
		return err
	}
	if r.HoldsCall() && content.Call == nil {
		return errNoCall
	}
	return take(event{content, r.Envelope, c.place})
}

func (r record) decoded() (approval.Event, error) {
	switch {
	case r.content != nil:
		return *r.content, nil
	case !r.Intact():
		return approval.Event{}, errChanged
	}
	return r.Event()
}
