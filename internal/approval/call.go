// Package approval is the vocabulary of the gate: calls, runs, reviews and the
// legal moves between their states. It does no I/O.
package approval

import (
	"encoding/json"
	"slices"
	"time"
)

// Verdict is what the rules say of a call. An invalid call has none.
type Verdict string

// The verdicts.
const (
	VerdictAllow   Verdict = "allow"   // runs at once
	VerdictConfirm Verdict = "confirm" // the requester decides
	VerdictReview  Verdict = "review"  // someone else decides
	VerdictBlock   Verdict = "block"   // never runs
)

// Decision says whether a call may run. Only Pending is ever left.
type Decision string

// The decisions.
const (
	Allowed   Decision = "allowed"
	Pending   Decision = "pending"
	Approved  Decision = "approved"
	Edited    Decision = "edited"
	Rejected  Decision = "rejected"
	Expired   Decision = "expired"
	Withdrawn Decision = "withdrawn"
	Blocked   Decision = "blocked"
	Invalid   Decision = "invalid"
)

// Decisions lists every decision.
func Decisions() []Decision {
	return []Decision{Allowed, Pending, Approved, Edited, Rejected, Expired, Withdrawn, Blocked, Invalid}
}

// Permits reports whether the decision lets the tool run.
func (d Decision) Permits() bool { return d == Allowed || d == Approved || d == Edited }

// Call is one request to run a tool. Its JSON is the call object of the API,
// the webhooks and the log.
type Call struct {
	ID          string            `json:"id"`
	RunID       string            `json:"run_id"` // empty for a call from outside
	Agent       string            `json:"agent"`
	Tool        string            `json:"tool"`
	Requester   string            `json:"requester"`
	Via         string            `json:"via"` // the application that acts for the requester
	Profile     Profile           `json:"profile,omitempty"`
	RequestedAt time.Time         `json:"requested_at"`
	Context     string            `json:"context"`
	Metadata    map[string]string `json:"metadata"`
	Facts       json.RawMessage   `json:"facts"`
	Team        string            `json:"team"`

	Amount            Amount    `json:"amount"`
	Currency          string    `json:"currency"`
	MinorUnits        bool      `json:"minor_units"`
	Decimals          *int32    `json:"decimals,omitempty"`        // where the tool departs from ISO 4217
	CurrencyVaries    bool      `json:"currency_varies,omitempty"` // its tool's calls come in several currencies
	OriginalArguments Arguments `json:"original_arguments"`
	Arguments         Arguments `json:"arguments"`
	Revision          int       `json:"revision"`
	Request           *Request  `json:"request,omitempty"` // of an HTTP tool; the first release stored none

	Verdict           Verdict    `json:"verdict"`
	Rule              string     `json:"rule"`
	Reason            string     `json:"reason"`
	Total             *Total     `json:"total"`
	ApprovalsNeeded   int        `json:"approvals_needed"`
	ReviewerRoles     []string   `json:"reviewer_roles,omitempty"`      // when set, only these roles may review
	AlsoReviewerRoles [][]string `json:"also_reviewer_roles,omitempty"` // and they need one role from each of these
	ExpiresAt         time.Time  `json:"expires_at"`
	EscalatedAt       time.Time  `json:"escalated_at"`
	EscalatedTo       []string   `json:"escalated_to,omitempty"` // roles
	ConfigSHA256      string     `json:"config_sha256"`

	Comments  []Comment `json:"comments"`
	Reviews   []Review  `json:"reviews"`
	Decision  Decision  `json:"decision"`
	DecidedAt time.Time `json:"decided_at"`

	Outcome      Outcome   `json:"outcome"`
	StartedAt    time.Time `json:"started_at"`
	FinishedAt   time.Time `json:"finished_at"`
	SettledBy    string    `json:"settled_by"`
	CorrectedBy  string    `json:"corrected_by,omitempty"`
	Findings     []Finding `json:"findings,omitempty"`
	Result       string    `json:"result"`
	ResultSHA256 string    `json:"result_sha256,omitempty"` // set by Logged

	ConversationID  string    `json:"-"`
	Step            int       `json:"-"` // the message that proposed it
	Position        int       `json:"-"` // its place in that step
	RequesterRoles  []string  `json:"-"` // as the rules saw them
	External        bool      `json:"-"` // the caller runs it, after a claim
	Restored        bool      `json:"-"` // a restore may have lost what became of it
	Mapping         string    `json:"-"` // the digest of the settings that made its Request
	SentFingerprint string    `json:"-"` // equal for calls that send the same, if their arguments may differ
	Attempts        int       `json:"-"`
	Refusals        int       `json:"-"` // how many attempts, from the first on, the tool was too busy for
	Deadline        time.Time `json:"-"` // of the running attempt, or of the pause after it
	EscalatesAt     time.Time `json:"-"` // when a job will escalate it, if it is pending by then
	Stranded        bool      `json:"-"` // while it is pending: no enabled person can approve it
}

// AnyDecided reports whether one of the calls has the decision.
func AnyDecided(calls []Call, d Decision) bool {
	return slices.ContainsFunc(calls, func(c Call) bool { return c.Decision == d })
}

// Held reports whether the call was put before a person. One under a standing approval never waited for anyone.
func (c Call) Held() bool {
	return c.Verdict == VerdictConfirm || c.Verdict == VerdictReview && c.StandingID() == ""
}

// Ready reports whether the call may run and has not started.
func (c Call) Ready() bool { return c.Decision.Permits() && c.Outcome == Waiting }

// HeldBack reports whether the call was put before a person and may yet run. Such calls of a step are withdrawn together.
func (c Call) HeldBack() bool { return c.Held() && c.Outcome == Waiting }

// Withdrawable reports whether the requester can still take the call back.
func (c Call) Withdrawable() bool {
	return c.Decision == Pending || c.RunID == "" && c.External && c.Ready()
}

// ToRun reports whether the gate has yet to send the call, or to hear how it ended.
func (c Call) ToRun() bool { return !c.External && (c.Ready() || c.Outcome == Running) }

// Failed reports whether the call was to run, and failed or could not.
func (c Call) Failed() bool {
	return c.Decision.Permits() && (c.Outcome == Failed || c.Outcome == NotRun)
}

// MayHaveRun reports whether any attempt so far may have taken effect.
func (c Call) MayHaveRun() bool { return c.Attempts > c.Refusals }

// OwnedBy reports whether the actor is the requester or acts for them.
func (c Call) OwnedBy(a Actor) bool { return a.owns(c.Agent, c.Requester, c.Via) }

// BelongsTo is OwnedBy for someone whom the call's record names.
func (c Call) BelongsTo(email string) bool { return belongs(c.Requester, c.Via, email) }

// AskedBy is BelongsTo however the address is spelled. Such a person never reviews the call.
func (c Call) AskedBy(email string) bool { return c.BelongsTo(email) || SamePerson(email, c.Requester) }

// Overdue reports whether the time to decide or claim the call has passed.
func (c Call) Overdue(now time.Time) bool { return !c.ExpiresAt.IsZero() && !now.Before(c.ExpiresAt) }

// ForRequester returns the call without what only reviewers and auditors see.
func (c Call) ForRequester() Call {
	c.Facts, c.Total, c.Request, c.Profile = nil, nil, nil, nil
	c.Reviews = slices.Clone(c.Reviews)
	for i := range c.Reviews {
		c.Reviews[i].Note = ""
	}
	c.Findings = slices.Clone(c.Findings)
	for i := range c.Findings {
		c.Findings[i].Note = ""
	}
	return c
}

// HasStaffOnly reports whether ForRequester would leave anything out.
func (c Call) HasStaffOnly() bool {
	return c.Facts != nil || c.Total != nil || c.Request != nil || c.Profile != nil ||
		slices.ContainsFunc(c.Reviews, func(r Review) bool { return r.Note != "" }) ||
		slices.ContainsFunc(c.Findings, func(f Finding) bool { return f.Note != "" })
}

// Logged returns the call as the log and webhooks carry it: with the start of
// its result and the hash of the whole.
func (c Call) Logged() Call {
	if c.Result != "" && c.ResultSHA256 == "" {
		c.ResultSHA256 = Hash(c.Result)
		c.Result = Prefix(c.Result, MaxLoggedResult)
	}
	return c
}

// Fingerprint is equal for calls with the same requester, agent, tool and argument values.
func (c Call) Fingerprint(args Arguments) string {
	return Hash(c.Requester, c.Agent, c.Tool, args.Canonical())
}

// MarshalJSON writes what is absent as null, and empty collections as empty.
func (c Call) MarshalJSON() ([]byte, error) {
	type plain Call
	if c.Metadata == nil {
		c.Metadata = map[string]string{}
	}
	var result *string
	if c.Outcome.Answered() {
		result = &c.Result
	}
	return Marshal(struct {
		plain
		RunID       *string    `json:"run_id"`
		Via         *string    `json:"via"`
		Context     *string    `json:"context"`
		Team        *string    `json:"team"`
		Currency    *string    `json:"currency"`
		Verdict     *Verdict   `json:"verdict"`
		Rule        *string    `json:"rule"`
		ExpiresAt   *time.Time `json:"expires_at"`
		EscalatedAt *time.Time `json:"escalated_at"`
		Comments    []Comment  `json:"comments"`
		Reviews     []Review   `json:"reviews"`
		DecidedAt   *time.Time `json:"decided_at"`
		StartedAt   *time.Time `json:"started_at"`
		FinishedAt  *time.Time `json:"finished_at"`
		SettledBy   *string    `json:"settled_by"`
		Result      *string    `json:"result"`
	}{
		plain(c), OrNull(c.RunID), OrNull(c.Via), OrNull(c.Context), OrNull(c.Team), OrNull(c.Currency), OrNull(c.Verdict),
		OrNull(c.Rule), OrNull(c.ExpiresAt), OrNull(c.EscalatedAt), orEmpty(c.Comments), orEmpty(c.Reviews),
		OrNull(c.DecidedAt), OrNull(c.StartedAt), OrNull(c.FinishedAt), OrNull(c.SettledBy), result,
	})
}
