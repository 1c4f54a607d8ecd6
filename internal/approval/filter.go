package approval

import "time"

// View is one of the lists of calls, each with its own order.
type View string

// The views.
const (
	ViewAll      View = ""         // all that the reader may see, newest first
	ViewWaiting  View = "waiting"  // for the reader to decide, soonest deadline first
	ViewUnknown  View = "unknown"  // for the reader to settle, newest first
	ViewAccepted View = "accepted" // taken by their tool and not finished; the reader may settle them
	ViewFailed   View = "failed"   // allowed or approved, then failed or not run, latest failure first
	ViewDecided  View = "decided"  // once held, latest decision first
)

// CallFilter chooses a page of calls. An empty field does not narrow it.
type CallFilter struct {
	View       View
	Agent      string
	Tool       string
	Requester  string
	Team       string
	Standing   string // the standing approval that let them through
	Decision   Decision
	Outcome    Outcome
	EndedAfter time.Time
	After      string // an earlier page's Next
	Limit      int
}

// CallPage is some calls, and the cursor for those after them.
type CallPage struct {
	Calls []Call
	Next  string // empty on the last page
}
