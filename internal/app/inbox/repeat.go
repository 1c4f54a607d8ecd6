package inbox

import (
	"countersign/internal/app"
	"countersign/internal/app/view"
	"countersign/internal/approval"
)

// alreadyDone says so if a refused form only asks for what its sender has done before,
// from another tab or through another replica. Otherwise it returns "".
func alreadyDone(c *app.Context, call approval.Call) string {
	me, revision, did := c.Actor.ID(), view.Revision(c.Posted("revision")), ""
	action := approval.Action(c.Posted("action"))
	finding, found := call.DecisiveFinding()
	switch {
	case action == approval.Approve && call.HasReview(me, approval.Approve, revision):
		did = "approved it"
	case action == approveStanding && call.HasReview(me, approval.Approve, revision):
		return "You have already approved it. Nothing was done twice, and Reviews shows whether a standing approval was given with it."
	case action == approval.Reject && rejectedBy(call, me):
		did = "rejected it"
	case c.Posted("step") == "approve" && call.HasReview(me, approval.Edit, revision+1) && c.Posted("previewed") == previewMark(call):
		did = "made this change"
	case found && finding.Reviewer == me && string(finding.Outcome) == c.Posted("outcome"):
		did = findingInWords(finding)
	default:
		return ""
	}
	return "You have already " + did + ". Nothing was done twice."
}

func rejectedBy(call approval.Call, email string) bool {
	return call.HasReview(email, approval.Reject, call.Revision)
}
