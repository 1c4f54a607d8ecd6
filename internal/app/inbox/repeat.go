package inbox

import (
	"slices"

	"countersign/internal/app"
	"countersign/internal/approval"
)

// alreadyDone says so if a refused form only asks for what its sender has done before,
// from another tab or through another replica. Otherwise it returns "".
func alreadyDone(c *app.Context, call approval.Call) string {
	me, revision, did := c.Actor.Email, revisionIn(c.Posted("revision")), ""
	action := approval.Action(c.Posted("action"))
	finding, found := call.StandingFinding()
	switch {
	case action == approval.Approve && reviewedAs(call, me, approval.Approve, revision):
		did = "approved it"
	case action == approval.Reject && rejectedBy(call, me):
		did = "rejected it"
	case c.Posted("step") == "approve" && reviewedAs(call, me, approval.Edit, revision+1) && c.Posted("previewed") == previewMark(call):
		did = "made this change"
	case found && finding.Reviewer == me && string(finding.Outcome) == c.Posted("outcome"):
		did = findingInWords(finding)
	default:
		return ""
	}
	return "You have already " + did + ". Nothing was done twice."
}

func reviewedAs(call approval.Call, email string, action approval.Action, revision int) bool {
	return slices.ContainsFunc(call.Reviews, func(r approval.Review) bool {
		return r.Reviewer == email && r.Action == action && r.Revision == revision
	})
}

func rejectedBy(call approval.Call, email string) bool {
	return reviewedAs(call, email, approval.Reject, call.Revision)
}
