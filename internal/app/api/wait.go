package api

import (
	"context"
	"time"

	"countersign/internal/approval"
	"countersign/internal/turn"
)

// longWait is how long a request may wait before its token is checked again.
const longWait = time.Second

func (a api) waitRun(r *request, id string) (streamedRun, error) {
	turn.ForgetBody(r.Context())
	run, err := a.Inbox.WaitStreamedRun(r.Context(), r.actor, id, r.wait)
	if err == nil {
		run, err = afresh(a, r, run, id, a.Inbox.StreamRun)
	}
	return streamedRun(run), err
}

func (a api) waitCall(r *request, id string) (approval.Call, error) {
	turn.ForgetBody(r.Context())
	c, err := a.Inbox.WaitCall(r.Context(), r.actor, id, r.wait)
	if err != nil {
		return c, err
	}
	return afresh(a, r, c, id, a.Inbox.Call)
}

// afresh reads a record again after a long wait, as the caller may see it now:
// they may have lost their token or a role meanwhile.
func afresh[T any](a api, r *request, seen T, id string, read func(context.Context, approval.Actor, string) (T, error)) (T, error) {
	if r.wait == 0 || time.Since(r.arrived) < longWait && r.actor.Guest == nil {
		return seen, nil
	}
	ctx := context.WithoutCancel(r.Context()) // a shutdown ends the wait, not the answer
	actor, err := a.callerNow(ctx, r)
	if err != nil {
		return seen, err
	}
	return read(ctx, actor, id)
}

// awaitRun is waitRun for a run that the request has just changed.
func (a api) awaitRun(r *request, run approval.Run) (large, error) {
	if r.wait == 0 || !run.Status.AtWork() {
		return run, nil
	}
	turn.ForgetBody(r.Context())
	later, err := a.Inbox.AwaitRun(r.Context(), r.actor, run, r.wait)
	if err == nil {
		later, err = afresh(a, r, later, run.ID, a.Inbox.StreamRun)
	}
	if err == nil {
		err = streamedRun(later).readAhead()
	}
	if r.waitFailed(err) {
		return run, nil
	}
	return streamedRun(later), err
}

// awaitCall is waitCall for a call that the request has just changed.
func (a api) awaitCall(r *request, c approval.Call) (approval.Call, error) {
	if r.wait == 0 || c.Outcome.Answered() {
		return c, nil
	}
	later, err := a.waitCall(r, c.ID)
	if r.waitFailed(err) {
		return c, nil
	}
	return later, err
}

// waitFailed logs a wait's fault. The change before it stands, so the
// caller must hear of that instead. So must a guest whose session has run out, or they would renew it and send again.
func (r *request) waitFailed(err error) bool {
	fault := err != nil && approval.CodeOf(err) == ""
	if fault {
		r.logFault(err)
	}
	return fault || r.actor.Guest != nil && approval.CodeOf(err) == approval.Unauthenticated
}
