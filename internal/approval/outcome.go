package approval

// Outcome says whether a call ran.
type Outcome string

// The outcomes.
const (
	Waiting   Outcome = "waiting"   // left by a claim, or for NotRun
	Running   Outcome = "running"   // left by the tool's answer, or for Unknown at the deadline
	Accepted  Outcome = "accepted"  // the tool took it and has not finished; left by a poll, or when a person settles it
	Succeeded Outcome = "succeeded" // left only when a person corrects it, or a late answer overrules them
	Failed    Outcome = "failed"    // the same
	Unknown   Outcome = "unknown"   // left by a late answer, or when a person settles it
	NotRun    Outcome = "not_run"
)

// Outcomes lists every outcome.
func Outcomes() []Outcome {
	return []Outcome{Waiting, Running, Accepted, Succeeded, Failed, Unknown, NotRun}
}

// Answered reports whether the call has a result, so that whoever waits for it can go on.
func (o Outcome) Answered() bool { return o != Waiting && o != Running }

// Final reports whether the gate has nothing more to do for the call.
func (o Outcome) Final() bool { return o.Answered() && o != Accepted }

// Conclusive reports whether the outcome says that the tool did it, or that it did not.
func (o Outcome) Conclusive() bool { return o == Succeeded || o == Failed }

// Taken reports whether the tool acted on the request, finished or not.
func (o Outcome) Taken() bool { return o == Succeeded || o == Accepted }

// Unsettled reports whether a person may settle the outcome.
func (o Outcome) Unsettled() bool { return o == Unknown || o == Accepted }
