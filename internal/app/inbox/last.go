package inbox

import (
	"slices"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/money"
	"countersign/web/templates"
)

// lastView keeps what the reader did to a call apart from what colleagues have done since.
func (r reader) lastView(c approval.Call) templates.LastView {
	v := templates.LastView{CallRow: r.callRow(c)}
	if at := lastIndex(c.Findings, func(f approval.Finding) bool { return f.Reviewer == r.actor.Email }); at >= 0 {
		v.Did, v.Since = "You "+findingInWords(c.Findings[at])+".", sinceFinding(c, at)
		return v
	}
	at := lastIndex(c.Reviews, func(review approval.Review) bool { return review.Reviewer == r.actor.Email })
	if at < 0 {
		return v
	}
	if v.Since = sinceReview(c, at); v.Since == "" {
		return v
	}
	mine := c.Reviews[at]
	v.Did = "You approved it."
	if mine.Action == approval.Edit {
		v.Did = "You edited it."
	}
	if mine.Revision < c.Revision {
		v.Amount = "" // a call keeps only its first and its latest amount
		if asked := r.policy.Tools.Settings(c.Tool).Asked(c); mine.Revision == 1 && asked.Amount != "" {
			v.Amount = money.Of(asked).Format(asked.Amount)
		}
	}
	return v
}

// sinceReview names the edit and the rejection that followed a review.
func sinceReview(c approval.Call, at int) string {
	var since []string
	if edit, ok := c.LastReview(approval.Edit); ok && edit.Revision > c.Reviews[at].Revision {
		since = append(since, approval.Person(edit.Reviewer, edit.For)+" changed it")
	}
	if last := c.Reviews[len(c.Reviews)-1]; last.Action == approval.Reject && last != c.Reviews[at] {
		since = append(since, approval.Person(last.Reviewer, last.For)+" rejected it")
	}
	if len(since) == 0 {
		return ""
	}
	return "Then " + strings.Join(since, " and ") + "."
}

func sinceFinding(c approval.Call, at int) string {
	switch f, stands := c.DecisiveFinding(); {
	case !stands:
		return "Then the tool answered otherwise."
	case f != c.Findings[at]:
		return "Then " + approval.Person(f.Reviewer, f.For) + " " + findingInWords(f) + "."
	}
	return ""
}

func findingInWords(f approval.Finding) string {
	if f.Corrects() {
		return "corrected it to " + string(f.Outcome)
	}
	return "settled it as " + string(f.Outcome)
}

func lastIndex[T any](list []T, fits func(T) bool) int {
	for i, item := range slices.Backward(list) {
		if fits(item) {
			return i
		}
	}
	return -1
}
