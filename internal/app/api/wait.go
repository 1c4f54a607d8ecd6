package api

import "countersign/internal/approval"

// awaitRun returns a run that the request has just changed, after any wait.
func (a api) awaitRun(r *request, run approval.Run) approval.Run {
	if r.wait == 0 || !run.Status.AtWork() {
		return run
	}
	later, err := a.Engine.WaitRun(r.Context(), r.actor, run.ID, r.wait)
	if err != nil {
		a.logFault(r.w, r.Request, err)
		return run // the change stands, so the caller must hear of it
	}
	return later
}

// awaitCall is awaitRun for a call.
func (a api) awaitCall(r *request, c approval.Call) approval.Call {
	if r.wait == 0 || c.Outcome.Final() {
		return c
	}
	later, err := a.Engine.WaitCall(r.Context(), r.actor, c.ID, r.wait)
	if err != nil {
		a.logFault(r.w, r.Request, err)
		return c
	}
	return later
}
