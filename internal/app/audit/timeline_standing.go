package audit

import (
	"encoding/json"
	"fmt"

	"countersign/internal/approval"
	"countersign/internal/money"
	"countersign/web/templates"
)

func standingOf(e approval.Event) (s approval.Standing, ok bool) {
	err := json.Unmarshal(e.Data, &s)
	return s, err == nil && s.ID != ""
}

// describeGiving adds the standing approval that came with a review, if one did.
func describeGiving(step *templates.TimelineStep, e approval.Event) {
	if s, given := standingOf(e); given {
		step.Badge, step.Details = "Gave a standing approval", append(step.Details, termsOf(s)...)
		step.Link = templates.Tab{Label: "The calls that it let through", URL: "/audit?q=" + s.ID}
	}
}

func describeUse(step *templates.TimelineStep, e approval.Event) {
	s, ok := standingOf(e)
	if !ok || len(e.Call.Reviews) == 0 {
		return
	}
	step.Details = append(labelled(
		"Given by", s.By+" as "+e.Call.Reviews[0].Role,
		"Use", fmt.Sprintf("%d of %d", s.Uses-s.UsesLeft, s.Uses),
	), termsOf(s)...)
	step.Link = templates.Tab{Label: "The call that it was given with", URL: timelinePath(s.CallID)}
}

func termsOf(s approval.Standing) []templates.Argument {
	const utc = "2 Jan 2006, 15:04:05 UTC"
	return labelled(
		"Stands for", fmt.Sprintf("This requester’s calls where %s is %s", s.Per, s.Value),
		"Each up to", money.Of(s.Largest()).Format(s.UpTo),
		"Uses", fmt.Sprint(s.Uses),
		"From", s.GivenAt.UTC().Format(utc),
		"Until", s.Until.UTC().Format(utc),
		"Its id", s.ID,
	)
}
