package authority

import (
	"fmt"
	"strings"
	"time"
)

// mostListed keeps a report short. The command lists them all.
const mostListed = 30

// Report returns the result for a reader who is no engineer. Scope says which calls the pack has.
func (r Result) Report(exported time.Time, scope string) string {
	var text strings.Builder
	paragraph := func(lines ...string) { text.WriteString(strings.Join(lines, "\n") + "\n\n") }
	paragraph("WERE THESE CALLS APPROVED BY THE RIGHT PEOPLE?", "From Countersign's decision log, as of "+minute(exported)+".", oneLine(scope))
	paragraph(append([]string{r.Answer()}, listed(r.Counts())...)...)
	paragraph("A call is an agent's request to do something, such as a refund. It is held when the rules ask for a person's approval. " +
		"Each held call that ran was checked: exactly what ran must have been approved beforehand, by enough different people, " +
		"none of whom asked for it, and each entitled to at the time. Some rules ask only that the requester confirms.")
	if len(r.Failures) > 0 {
		paragraph(append([]string{"CALLS THAT RAN WITHOUT THEIR APPROVALS"}, listed(r.Failures)...)...)
	}
	if len(r.Grants) > 0 {
		paragraph(append([]string{"WHAT THE CHECK RELIED ON",
			"Whoever can write to the server's database can also add such an entry to the log. Confirm that each was meant."}, listed(r.Grants)...)...)
	}
	paragraph("THIS REPORT IS THE SERVER'S OWN WORD",
		"To prove it, and that the log is whole, run this on any computer, with a public key and a checkpoint that you have kept yourself:",
		"  countersign verify PACK.zip --authority --key KEY --since CHECKPOINT")
	return strings.TrimSuffix(text.String(), "\n")
}

func listed[T any](items []T) (lines []string) {
	for _, item := range items[:min(len(items), mostListed)] {
		lines = append(lines, fmt.Sprint("- ", item))
	}
	if rest := len(items) - mostListed; rest > 0 {
		lines = append(lines, fmt.Sprintf("- And %d more, which the command below lists.", rest))
	}
	return lines
}
